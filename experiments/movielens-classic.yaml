# The textbook method, which does worse than the bias baseline: with no shrinkage, the nearest
# neighbours are films that two or three people happened to rate alike.
question: How well do the five most correlated films predict a user's rating?
defaults:
  - dataset: movielens
  - split: kfold
  - model: item_knn
model:
  similarity: pearson
  baseline: none
  shrinkage: 0
  k: 5
ranking:
  by: rating
