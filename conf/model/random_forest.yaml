# scikit-learn's random forest, with permutation importances.
name: random_forest
