"""User-based collaborative filtering: `item_knn` with users and items swapped."""

from foldwise.ratings.models.item_knn import Knn


class UserKnn(Knn):
    """The weighted mean of the item's ratings by the most similar users."""

    name = "user_knn"
    meaning = "how similar users rated the same item"
    between = "users"
