# Four runs: the exact solution, then batch, mini-batch and stochastic descent.
question: How fast do batch, mini-batch and stochastic descent approach the exact solution?
defaults:
  - dataset: diabetes
  - split: kfold
  - model: gradient_descent
sweep:
  - model=ols,gradient_descent
  - model.batch_size=all,32,1
