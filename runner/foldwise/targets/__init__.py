"""The kinds of thing that can be predicted, one class for each."""
