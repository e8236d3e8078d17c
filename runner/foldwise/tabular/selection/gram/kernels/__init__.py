"""The compiled loops of the subset searches. Importing one of the modules loads numba."""

LANE_FEATURES = 3
LANES = 1 << LANE_FEATURES
"""The width of the exhaustive kernel's vectors."""
TAIL = 4
"""How many of the last features the exhaustive kernel has unrolled."""

OUT, FIXED, FREE = 0, 1, 2
"""What a node of the branch and bound has decided about a feature."""
