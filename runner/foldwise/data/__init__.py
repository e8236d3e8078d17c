"""From a file to the cleaned rows and their folds."""
