# Score the predicted ratings only.
# docs/generate.py writes this file from runner/ratings/ranking.py.
name: none
