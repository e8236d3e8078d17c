# The option that each group starts with. Where no model is named, the task picks its own.
defaults:
  - dataset: null
  - split: kfold
  - model: null
  - selection: none
  - search: none
  - ranking: top_n
  - launcher: local
