# Least squares, with standard errors, tests and diagnostics.
name: ols
