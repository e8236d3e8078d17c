# Ordered classes by proportional odds: one slope per term, and a threshold between classes.
# docs/generate.py writes this file from runner/foldwise/tabular/models/ordinal.py.
name: ordinal

# The classes from lowest to highest. Numbers, labelled codes and grades need no list.
levels: []
