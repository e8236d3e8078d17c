"""surprise_knn.py FILE SPLIT ALGORITHM OPTIONS_JSON [PREDICTIONS.npy]"""

import json
import sys
import time

import numpy as np
import surprise
from rating_folds import folds, read_ratings

path, split, algorithm, options, *output = sys.argv[1:]
started = time.perf_counter()
ratings = read_ratings(path)
reader = surprise.Reader(rating_scale=(ratings["rating"].min(), ratings["rating"].max()))
ratings["predicted"] = np.nan
# One object for all the folds, as in Surprise's own cross_validate.
model = getattr(surprise, algorithm)(**json.loads(options), verbose=False)
for train, test in folds(ratings.iloc[:, :3], split):
    model.fit(surprise.Dataset.load_from_df(train, reader).build_full_trainset())
    found = model.test(test.itertuples(index=False, name=None))
    ratings.loc[test.index, "predicted"] = [prediction.est for prediction in found]
tested = ratings.dropna()
if output:
    np.save(output[0], tested["predicted"])
rmse = np.sqrt(np.mean((tested["predicted"] - tested["rating"]) ** 2))
print(json.dumps({"rmse": rmse, "seconds": time.perf_counter() - started}))
