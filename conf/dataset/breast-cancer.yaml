# Diagnoses of 569 breast masses, from 30 measurements of their cells' nuclei.
# Wolberg, Street and Mangasarian (1995), read from the copy that scikit-learn installs.
target: diagnosis
positive: malignant
source:
  embedded: breast_cancer
