question: How does the rate of claims vary with the district, the engine's size and the driver's age?
defaults:
  - dataset: insurance
  - model: glm
model:
  family: poisson
features:
  categorical: [District]
  reference: ["Group=<1l", "Age=<25"]
