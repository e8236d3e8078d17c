"""two_stages.py CSV robust|worker: a slope, its error and the first stage's F, by pyfixest."""

import json
import sys

import pandas as pd
import pyfixest

frame = pd.read_csv(sys.argv[1], engine="pyarrow")
frame["cluster"] = frame["firm"]  # See worker_firm.py.
effects, errors = ("", "hetero")
if sys.argv[2] == "worker":
    effects, errors = "| worker + firm", {"CRV1": "cluster"}
formula = f"wage ~ tenure + hours {effects} | training ~ voucher + distance"
fit = pyfixest.feols(formula, frame, errors)
print(json.dumps([fit.coef()["training"], fit.se()["training"], fit._f_stat_1st_stage]))
