# 30,000 generated half-star ratings of 500 items by 600 users. Needs no file.
target: rating
user: user
item: item
source:
  embedded: ratings
