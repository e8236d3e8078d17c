# `ease` where its linear system is small for the amount of data, and else `implicit_als`. For clicks or ratings.
# docs/generate.py writes this file from runner/foldwise/ratings/rankers/auto_ranker.py.
name: auto_ranker

# How much an item's popularity adds to its score. `auto` chooses it on an inner fold.
popularity: auto
