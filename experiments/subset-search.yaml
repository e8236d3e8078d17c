# An exhaustive search also runs forward search, and says where that one's pick ranks.
question: How close does forward search come to the best of all subsets, and how many fits does it save?
defaults:
  - dataset: diabetes
  - model: ols
  - selection: exhaustive
