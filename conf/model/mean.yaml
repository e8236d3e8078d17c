# The training mean, which every other model has to beat.
name: mean
