"""Ground truth: reading it, editing it, and keeping its versions."""
