"""Cross-validate Cox regression with lifelines, and then fit it to all the rows."""

import json
import sys

import pandas as pd
from lifelines import CoxPHFitter

frame = pd.read_csv(sys.argv[1])
folds = frame.pop("fold")
concordances = [
    CoxPHFitter()
    .fit(frame[folds != fold], "days", "died")
    .score(frame[folds == fold], "concordance_index")
    for fold in range(5)
]
whole = CoxPHFitter().fit(frame, "days", "died")
coefficients = [whole.params_.tolist(), whole.standard_errors_.tolist()]
print(json.dumps({"concordances": concordances, "coefficients": coefficients}))
