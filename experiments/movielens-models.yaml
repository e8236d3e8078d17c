question: Which model predicts film ratings best?
defaults:
  - dataset: movielens
sweep:
  - model=bias,item_knn,user_knn,als,blend
