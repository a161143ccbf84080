"""SQLite, PostgreSQL and DuckDB."""
