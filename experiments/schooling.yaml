# Card's study of the return to schooling. Growing up near a college is the instrument.
question: How much does a year of schooling raise wages?
defaults:
  - dataset: card
  - split: none
  - model: iv
features:
  terms: [educ, exper, expersq, black, smsa, south]
model:
  endogenous: educ
  instruments: nearc4
