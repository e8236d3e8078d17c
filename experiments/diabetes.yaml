question: How well do ten baseline measurements predict the progression of diabetes a year later?
defaults:
  - dataset: diabetes
  - model: ols
