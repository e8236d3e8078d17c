# Keep the terms that are significant in an unpenalised fit, and refit.
# docs/generate.py writes this file from runner/foldwise/tabular/selection/pvalue.py.
name: pvalue

# The largest p-value that keeps a term.
threshold: 0.05

# Whether to test the kept terms again, until all of them pass.
repeat: false
