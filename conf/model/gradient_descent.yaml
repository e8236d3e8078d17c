# Least squares by batch, stochastic or mini-batch descent, with the loss of each epoch.
name: gradient_descent
