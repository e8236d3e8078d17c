# Ratings: neighbours and factors, with weights learnt inside the training set.
name: blend
