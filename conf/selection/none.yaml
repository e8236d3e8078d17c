# Fit every term.
# docs/generate.py writes this file from runner/foldwise/tabular/selection/base.py.
name: none
