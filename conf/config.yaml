# The option that each group starts with. The dataset decides the default split and model.
defaults:
  - dataset: null
  - split: null
  - model: null
  - selection: none
  - search: none
  - ranking: top_n
  - launcher: local
