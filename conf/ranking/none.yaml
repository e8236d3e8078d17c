# Score the predicted ratings only.
# docs/generate.py writes this file from runner/foldwise/ratings/lists/ranking.py.
name: none
