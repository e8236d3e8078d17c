"""Model-agnostic explanations: importances, effect curves and Shapley contributions."""
