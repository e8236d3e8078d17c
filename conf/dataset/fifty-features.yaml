# 1,000 generated rows of 50 correlated features, of which 8 make the target.
# Made by runner/foldwise/data/generated/fifty_features.py, which lists the planted slopes.
target: y
source:
  embedded: fifty_features
