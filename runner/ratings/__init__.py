"""The rating prediction task."""
