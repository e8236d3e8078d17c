# The option that each group starts with. A ratings task starts with model: item_knn.
defaults:
  - dataset: null
  - split: kfold
  - model: ols
  - selection: none
  - search: none
  - ranking: top_n
  - launcher: local
