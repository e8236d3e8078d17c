"""The algebra and the inference behind the linear models."""
