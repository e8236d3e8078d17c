"""From a model's estimate to the prediction that a user gets."""
