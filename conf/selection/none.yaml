# Fit every term.
name: none
