# Ratings: biased matrix factorisation by alternating least squares.
name: als
