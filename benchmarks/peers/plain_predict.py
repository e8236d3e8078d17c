"""Score new rows with a stored pipeline: PICKLE FILE OUT."""

import sys

import joblib
import pandas as pd

stored, path, out = sys.argv[1:]
frame = pd.read_csv(path)
frame.assign(predicted=joblib.load(stored).predict(frame)).to_csv(out, index=False)
