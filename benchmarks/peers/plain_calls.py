"""Time one study with the imports done, then store its model: FILE MODEL PICKLE."""

import sys
import time

import joblib
from plain_way import study

path, name, stored = sys.argv[1:]
study(path, name)
started = time.perf_counter()
_, model = study(path, name)
print(time.perf_counter() - started)
joblib.dump(model, stored)
