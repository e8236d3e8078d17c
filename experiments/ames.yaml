question: How well do its 79 descriptors predict the price of a house in Ames?
defaults:
  - dataset: ames
  - split: kfold
  - model: ridge
cleaning:
  rules:
    # Five houses are far larger than the rest, and three of those sold for little.
    - keep: "`Gr Liv Area` <= 4000"
features:
  drop: [Order]
  categorical: [MS SubClass, Mo Sold]   # codes, not amounts
  log1p: [Lot Area, Gr Liv Area]
  target_transform: log                 # errors grow with the price
