question: Which model predicts film ratings best?
defaults:
  - dataset: movielens
  - split: kfold
sweep:
  - model=bias,item_knn,user_knn,als,blend
