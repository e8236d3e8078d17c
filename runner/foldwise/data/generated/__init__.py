"""Datasets that are computed: each module has `generate() -> DataFrame`."""
