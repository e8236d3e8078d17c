"""Config-driven experiments with honest scores."""
