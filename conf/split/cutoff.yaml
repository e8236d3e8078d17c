# Train on all that happened before one moment, and test on all that followed.
# docs/generate.py writes this file from runner/foldwise/data/splits/cutoff.py.
name: cutoff

# The time of each row. By default, `dataset.time`, or else the column `timestamp`.
column: null

# The first time to test on: a number or a date. By default, `test_size` decides it.
at: null

# The share of the rows to test on, as nearly as equal times allow.
test_size: 0.2
