"""Compiled loops of the regression models: arrays in, arrays out."""
