"""The DuckDB engine: a store in one file, or in memory."""
