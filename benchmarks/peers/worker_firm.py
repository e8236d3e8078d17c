"""worker_firm.py CSV: slopes and clustered errors, with worker and firm effects, by pyfixest."""

import json
import sys

import pandas as pd
import pyfixest

frame = pd.read_csv(sys.argv[1], engine="pyarrow")
# If the clusters are named as an effect, pyfixest 0.60 may take the wrong effect for the nested
# one, depending on Python's hash seed. With a copy it goes by the values.
frame["cluster"] = frame["firm"]
fit = pyfixest.feols("wage ~ tenure + hours + training | worker + firm", frame, {"CRV1": "cluster"})
print(json.dumps([fit.coef().tolist(), fit.se().tolist()]))
