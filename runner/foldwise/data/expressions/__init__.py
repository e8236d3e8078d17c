"""The small language of the `keep`, `drop` and `derive` rules."""
