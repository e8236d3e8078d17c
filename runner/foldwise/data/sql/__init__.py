"""Reading and cleaning new rows in SQL."""
