# Forecast by a mean of seasonal naive, exponential smoothing, ridge and boosting, weighted by their errors on inner backtests.
# docs/generate.py writes this file from runner/foldwise/forecasting/models/combination.py.
name: combination

# How many inner backtests weigh the members. With 0 they count equally.
origins: 2

# A member's weight is its inner MASE to the power of minus this.
sharpness: 9

# Whether boosting is a member. Under `auto` it is, once the series have 10,000 values.
boosting: auto
