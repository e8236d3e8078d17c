# Forecast by repeating each series' last season.
# docs/generate.py writes this file from runner/foldwise/forecasting/models/seasonal_naive.py.
name: seasonal_naive
