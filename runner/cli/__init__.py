"""Commands and console output."""
