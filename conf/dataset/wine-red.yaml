# Tasters' scores for 1,599 red wines, from eleven chemical measurements.
# Cortez, Cerdeira, Almeida, Matos and Reis (2009), UCI Machine Learning Repository.
# Licence: reported as CC BY 4.0, unconfirmed.
target: quality
source:
  file: wine-quality/winequality-red.csv
  url: https://archive.ics.uci.edu/static/public/186/wine+quality.zip
  member: winequality-red.csv
  sha256: 4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e
