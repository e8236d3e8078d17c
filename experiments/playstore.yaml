question: Do bigger, more reviewed apps get better ratings?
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
  drop: [Genres, Last Updated, Current Ver, Android Ver]   # Genres nearly repeats Category
  log1p: [Reviews, Installs, Price]
split:
  folds: 5
