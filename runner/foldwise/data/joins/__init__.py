"""Several tables: lookups, histories of events, and outcomes declared from them."""
