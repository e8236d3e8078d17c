# Tasters' scores for 4,898 white wines, from eleven chemical measurements.
# Cortez, Cerdeira, Almeida, Matos and Reis (2009), UCI Machine Learning Repository.
# Licence: reported as CC BY 4.0, unconfirmed.
target: quality
source:
  file: wine-quality/winequality-white.csv
  url: https://archive.ics.uci.edu/static/public/186/wine+quality.zip
  member: winequality-white.csv
  sha256: 76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836
