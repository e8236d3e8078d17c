question: How many principal components does it take to predict the progress of diabetes?
defaults:
  - dataset: diabetes
  - model: pcr
  - search: grid
search:
  metric: within_tenth
