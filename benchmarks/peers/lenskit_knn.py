"""lenskit_knn.py FILE SPLIT [SAVED_NEIGHBOURS]"""

import json
import sys

import numpy as np
from lenskit import batch
from lenskit.data import ItemListCollection, UserIDKey, from_interactions_df
from lenskit.knn import ItemKNNScorer
from lenskit.pipeline import predict_pipeline
from rating_folds import folds, read_ratings

path, split, *saved = sys.argv[1:]
errors = []
for train, test in folds(read_ratings(path), split):
    pipeline = predict_pipeline(ItemKNNScorer(save_nbrs=int(saved[0]) if saved else None))
    pipeline.train(from_interactions_df(train))
    # Worker processes would each import torch again, which is slower.
    found = batch.predict(pipeline, ItemListCollection.from_df(test, UserIDKey), n_jobs=1).to_df()
    clipped = found["score"].clip(train["rating"].min(), train["rating"].max())
    errors.append(clipped - found["rating"])
print(json.dumps({"rmse": float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))}))
