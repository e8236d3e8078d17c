"""Time to an event. This package is written as a plugin is, against `foldwise.parts` alone."""
