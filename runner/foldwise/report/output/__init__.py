"""Where a report goes: the HTML page, image and table files, a notebook or the console."""
