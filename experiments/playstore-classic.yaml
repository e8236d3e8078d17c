# A recipe often taught with this data, kept with its flaws so that the findings can show them:
# apps repeat across the split, Size is copied from unrelated rows, and there is no intercept.
# The experiment `playstore` asks the same question soundly.
question: What does the usual course recipe say about an app's rating, and can it be trusted?
defaults:
  - dataset: playstore
  - split: holdout
  - model: ols
seed: 100
cleaning:
  rules:
    - drop_missing
    - parse_number: {columns: [Price, Reviews, Installs]}
    - parse_number: {columns: [Size], units: {k: 1, M: 1000}, missing: [Varies with device]}
    - fill: {columns: [Size], method: above}
    - keep: 1 <= Rating <= 5
    - keep: Reviews <= Installs
    - drop: Type == "Free" and Price > 0
    - keep: Price <= 200
    - keep: Reviews <= 2000000
    - keep: Installs < 1000000000
features:
  drop: [App, Last Updated, Current Ver, Android Ver]
  log1p: [Reviews, Installs]
  unseen: reference
split:
  train_size: 0.7
model:
  intercept: false
  aliased: min_norm
  errors: classic
