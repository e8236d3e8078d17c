# Draw each trial at random.
# docs/generate.py writes this file from runner/foldwise/execution/search/sampled.py.
name: random

# What to tune, laid out like the config: a list, `range(1,9)`, `interval(0,1)` or `tag(log,
# interval(1e-4,10))` per setting. By default, the model's own space.
space: {}

# How many settings to try on each training set: 30, or the whole grid, or with a time limit as many
# as it allows.
trials: null

# Seconds after which no new trial starts on a training set.
time_limit: null

# How many inner folds score a trial.
folds: 5

# Whether to drop a trial that scores 15% worse than the best on the first two folds.
prune: true

# What to optimise. By default, the target's main metric.
metric: null

# Whether the first trial of the default space is the model as it is set, so that a short search
# keeps those settings unless it finds better ones.
model_first: true
