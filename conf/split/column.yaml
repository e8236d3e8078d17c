# A column holds each row's fold, or the labels train and test.
# Settings: column (required).
name: column
