"""The forms that a report takes: an HTML page, image and table files, notebook and console text."""
