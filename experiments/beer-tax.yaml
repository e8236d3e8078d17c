# Columns 1 to 3 of table 10.1 in Stock and Watson's Introduction to Econometrics: 0.36, -0.66 and
# -0.64. The book clusters the errors of the last two, and this study those of all three.
question: Does a tax on beer lower traffic deaths?
defaults:
  - dataset: fatalities
  - split: kfold
  - model: ols
dataset:
  target: deaths_per_10000
cleaning:
  rules:
    - derive: {column: deaths_per_10000, expression: fatal / pop * 10000}
features:
  terms: [beertax]
model:
  errors: cluster
  cluster: state
sweep:
  - model.absorb=[],[state],[state,year]
