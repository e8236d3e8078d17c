"""Compiled loops of the tabular models: arrays in, arrays out."""
