"""One module per subject. To add a chart, add a function marked with its section's `part`."""
