"""Setting finished runs side by side."""
