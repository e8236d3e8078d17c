# Fit every term.
# docs/generate.py writes this file from runner/tabular/selection/base.py.
name: none
