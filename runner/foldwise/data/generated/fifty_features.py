"""Fifty correlated features: eight determine the target, and two are decoys."""

import numpy as np
import pandas as pd

ROWS, FEATURES = 1000, 50
PLANTED = {
    "x03": 1.0,
    "x09": 1.0,
    "x16": -0.8,
    "x22": 0.6,
    "x27": 1.0,
    "x35": 1.0,
    "x41": -0.5,
    "x48": 0.4,
}
"""The true slopes."""
DECOYS = {"x12": ("x03", "x09"), "x31": ("x27", "x35")}
"""Each is a noisy sum of two planted features, and predicts better alone, so a greedy search picks
it."""


def generate() -> pd.DataFrame:
    # RandomState's stream is frozen, so the table is the same under every version of NumPy.
    random = np.random.RandomState(50)
    X = random.standard_normal((ROWS, FEATURES))
    for column in range(1, FEATURES):
        X[:, column] = 0.6 * X[:, column - 1] + 0.8 * X[:, column]
    frame = pd.DataFrame(X, columns=[f"x{number:02}" for number in range(1, FEATURES + 1)])
    for decoy, (one, other) in DECOYS.items():
        frame[decoy] = frame[one] + frame[other] + 0.5 * random.standard_normal(ROWS)
    signal = sum(slope * frame[name] for name, slope in PLANTED.items())
    return frame.assign(y=signal + 1.5 * random.standard_normal(ROWS)).round(6)
