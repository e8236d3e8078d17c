"""Metrics, one class each, with the standard errors and tests of ties that they share."""
