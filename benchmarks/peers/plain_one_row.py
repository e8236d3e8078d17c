"""Time a fitted pipeline on one dict at a time: FILE MODEL ROWS."""

import json
import sys
import time

import numpy as np
import pandas as pd
from plain_way import pipeline

path, name, count = sys.argv[1:]
X = pd.read_csv(path)
y = X.pop("y")
model = pipeline(name).fit(X, y)
seconds, predicted = [], []
for row in X.head(int(count)).to_dict("records"):
    started = time.perf_counter()
    predicted.append(model.predict(pd.DataFrame([row]))[0])
    seconds.append(time.perf_counter() - started)
print(json.dumps({"seconds": np.median(seconds), "predicted": predicted}))
