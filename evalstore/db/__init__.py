"""The schema, the engines and the view files. Nothing outside this package names an engine."""
