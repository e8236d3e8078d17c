# Ratings: the weighted mean of the user's ratings of the most similar items.
name: item_knn
