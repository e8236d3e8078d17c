"""What judges predictions: one class per metric, and the statistics that all of them share."""
