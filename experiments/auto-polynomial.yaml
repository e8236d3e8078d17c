question: Is fuel economy a straight line in horsepower, or a curve?
defaults:
  - dataset: auto
  - split: loo
  - model: ols
cleaning:
  rules:
    - drop_missing: [horsepower]
features:
  include: [horsepower]
sweep:
  - features.degree=1,2,3
