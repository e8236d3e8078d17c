"""The compiled loops of the subset searches. Importing one of the modules loads numba."""

LANE_FEATURES = 3
"""How many features the exhaustive kernel varies across SIMD lanes."""
LANES = 1 << LANE_FEATURES
"""The number of SIMD lanes in the exhaustive kernel's vectors."""
TAIL = 4
"""How many of the last features the exhaustive kernel scores in unrolled code."""

OUT, FIXED, FREE = 0, 1, 2
"""A feature's state at a branch-and-bound node: excluded, included, or undecided."""
