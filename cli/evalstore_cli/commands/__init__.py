"""The commands. Each takes an `Invocation` and Typer's parameters, and its docstring is its help."""
