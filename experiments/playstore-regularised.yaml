# The rows of the experiment `playstore`, with Genres kept, so that there are many weak terms.
question: Do penalties, or a cut by p-value, predict an app's rating better than plain least squares?
defaults:
  - dataset: playstore
  - split: kfold
  - model: ols
dataset:
  id: App
cleaning:
  rules:
    - drop_missing: [Rating]
    - drop_duplicates: [App]           # an app listed twice would be on both sides of a split
    - parse_number: {columns: [Price, Installs]}
    # In megabytes. An unknown size stays a gap, which each fold fills from its own training rows.
    - parse_number: {columns: [Size], units: {k: 0.001, M: 1}, missing: [Varies with device]}
    - keep: Reviews <= Installs
features:
  drop: [Last Updated, Current Ver, Android Ver]
  log1p: [Reviews, Installs, Price]
sweep:
  - model=ols,ridge,lasso,elastic_net
  - selection=none,pvalue
