# A linear model whose intercept, and perhaps slopes, vary at random between groups.
# docs/generate.py writes this file from runner/foldwise/tabular/models/mixed.py.
name: mixed

# The column whose values group the rows, such as a subject or a school.
group: null

# The numeric terms whose slopes vary between the groups too.
slopes: []
