# Every row is tested against a fit to all the others.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_position.py.
name: loo
