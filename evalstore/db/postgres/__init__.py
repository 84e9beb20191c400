"""The PostgreSQL engine: a store that a team shares."""
