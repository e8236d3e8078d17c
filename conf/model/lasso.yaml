# Least squares with a penalty that sets some slopes to zero; alpha is cross-validated by default.
name: lasso
