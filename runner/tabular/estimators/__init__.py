"""Fitting and storing models that follow scikit-learn's interface."""
