"""Writing a calculation as SQL that gives the same numbers in SQLite, DuckDB and PostgreSQL."""
