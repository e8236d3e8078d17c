# Ratings: the weighted mean of the item's ratings by the most similar users.
name: user_knn
