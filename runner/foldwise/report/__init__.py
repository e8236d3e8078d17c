"""HTML reports and figures, drawn from the stored tables alone."""
