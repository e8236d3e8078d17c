question: Which of a shop's recent customers will place no order in the next 60 days?
defaults:
  - dataset: generated-shop
  - model: logistic
cleaning:
  rules:
    - keep: "`orders.count_180d` > 0"
features:
  drop: [region]
