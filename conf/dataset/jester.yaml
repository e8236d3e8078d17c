# Jester: 1.8 million ratings from -10 to 10, of 100 jokes by 24,983 users.
# Goldberg, Roeder, Gupta and Perkins (2001), UC Berkeley. Licence: for research, with credit.
# The publisher's jester-data-1 is a matrix. This reads it as rows of userId, jokeId and rating,
# without the cells of 99 that stand for no rating.
target: rating
user: userId
item: jokeId
source:
  file: jester/ratings.csv.gz
  page: https://goldberg.berkeley.edu/jester-data/
