# An expanding window that always tests on later times.
# Settings: column (required), folds.
name: time
