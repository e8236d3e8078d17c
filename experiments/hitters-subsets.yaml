question: Which few statistics explain a baseball player's salary?
defaults:
  - dataset: hitters
  - model: ols
  - selection: best_subset
