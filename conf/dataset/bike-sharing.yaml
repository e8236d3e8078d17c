# Bicycle rentals in 17,379 consecutive hours; casual + registered gives the target away.
# Fanaee-T and Gama (2013), UCI Machine Learning Repository. Cite them if you publish.
# Licence: reported as CC BY 4.0, unconfirmed.
target: cnt
source:
  file: bike-sharing/hour.csv
  url: https://archive.ics.uci.edu/static/public/275/bike+sharing+dataset.zip
  member: hour.csv
  sha256: e03de4ee4ef4dc376ac6e04bf829673c6269e8eba5c60fa121640fa2f829504f
  page: https://archive.ics.uci.edu/dataset/275/bike+sharing+dataset
