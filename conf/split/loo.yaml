# Leave one out: every row is tested against a fit to all the others.
name: loo
