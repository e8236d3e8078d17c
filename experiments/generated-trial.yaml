question: Does the drug delay a relapse, among patients of the same age and stage?
defaults:
  - dataset: generated-trial
  - model: cox
dataset:
  horizons: [12, 24, 36]
features:
  terms: [arm, age, sex, stage]
