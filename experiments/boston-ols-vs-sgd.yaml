# Column B is computed from each town's share of Black residents, on the assumption that segregation
# sets prices. It is contested, and is left out here. To keep it, run with 'features.drop=[]'.
question: Does stochastic gradient descent predict house values as well as exact least squares?
defaults:
  - dataset: boston
  - split: kfold
  - model: ols
features:
  drop: [B]
sweep:
  - model=ols,sgd
