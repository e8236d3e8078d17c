# Least squares with a penalty on squared slopes; alpha is cross-validated by default.
name: ridge
