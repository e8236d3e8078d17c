question: How many homes will be sold in each city in the next 12 months?
defaults:
  - dataset: texas-housing
dataset:
  time: date
  group: city
cleaning:
  rules:
    # The file's own date is a decimal year.
    - derive: {column: date, expression: year * 100 + month}
    - parse_date: {columns: date, format: "%Y%m"}
features:
  drop: [year, month]
forecast:
  horizon: 12
