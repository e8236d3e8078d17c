# scikit-learn's histogram-based gradient boosting, with permutation importances.
name: gradient_boosting
