# FilmTrust: 35,497 ratings from 0.5 to 4, of 2,071 films by 1,508 users.
# Guo, Zhang and Yorke-Smith (2013), distributed with the LibRec library. Licence: unconfirmed.
target: rating
user: user
item: item
columns: [user, item, rating]
source:
  file: filmtrust/ratings.txt
