"""The tabular task: features, models and selection, for every kind of target."""
