# Progression of diabetes in 442 patients, from ten baseline measurements.
# Efron, Hastie, Johnstone and Tibshirani (2004), read from the copy that scikit-learn installs.
target: target
source:
  embedded: diabetes
