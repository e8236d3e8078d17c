"""What the first screen and several sections say, worked out from the stored tables."""
