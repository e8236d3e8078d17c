# MovieLens small, the current edition: about 100,000 film ratings.
# GroupLens, University of Minnesota; Harper and Konstan (2015), doi:10.1145/2827872.
# Licence: see README.txt in the zip. The file changes between editions, so it has no checksum.
target: rating
user: userId
item: movieId
source:
  file: ml-latest-small/ratings.csv
  url: https://files.grouplens.org/datasets/movielens/ml-latest-small.zip
  member: ratings.csv
