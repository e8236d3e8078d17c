"""Predicting with a stored run: directly, as a scikit-learn estimator, or through MLflow."""
