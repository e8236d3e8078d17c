"""Instrumental variables. This is written as a plugin is, against `foldwise.parts` alone."""
