question: How much of a user's taste can item-item filtering recover from generated ratings?
defaults:
  - dataset: generated-ratings
  - split: kfold
  - model: item_knn
