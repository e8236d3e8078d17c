# Forecast each series from its own smoothed level, trend and season.
# docs/generate.py writes this file from runner/foldwise/forecasting/models/exponential_smoothing.py.
name: exponential_smoothing
