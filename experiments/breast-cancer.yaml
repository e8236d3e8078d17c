question: Which measurements tell a malignant mass from a benign one, if a miss costs ten false alarms?
defaults:
  - dataset: breast-cancer
  - model: lasso
decision:
  costs: {false_negative: 10, false_positive: 1}
