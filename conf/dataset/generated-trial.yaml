# 600 generated patients of a trial, each followed until a relapse or the end of the study.
# Made by runner/foldwise/data/generated/trial.py, which lists the true hazard ratios.
target: months
event: status
source:
  embedded: trial
