# The cultivar of 178 Italian wines, from 13 chemical measurements.
# Forina and others, PARVUS, read from the copy that scikit-learn installs.
target: cultivar
source:
  embedded: wine_cultivars
