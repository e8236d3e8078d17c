"""Fitting models that follow scikit-learn's interface, and storing those, trees and ensembles."""
