# Keep the terms that are significant in a least-squares fit, and refit.
name: pvalue
