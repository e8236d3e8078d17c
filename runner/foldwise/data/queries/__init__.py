"""`dataset.query` over files, through DuckDB, or over a database server."""
