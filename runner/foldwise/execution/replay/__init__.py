"""Running a stored run again: to finish it, or to check it."""
