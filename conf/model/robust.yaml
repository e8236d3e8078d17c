# An M-estimate, which gives less weight to rows with large residuals.
# docs/generate.py writes this file from runner/foldwise/tabular/models/robust.py.
name: robust

# `huber` limits the influence of an outlier, and Tukey's `biweight` ignores a gross one. One of:
# huber, biweight.
loss: huber
