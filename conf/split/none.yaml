# Fit all the rows, and give no test score.
name: none
