# Fit all the rows, and give no test score.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_position.py.
name: none
