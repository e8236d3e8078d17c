# The target is made from x03, x09, x16, x22, x27, x35, x41 and x48. x12 and x31 are decoys.
question: Can an exact search of 2^50 subsets find the eight features that were planted?
defaults:
  - dataset: fifty-features
  - model: ols
  - selection: best_subset
