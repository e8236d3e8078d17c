# Two targets are numbers and three are classes, so each data set is ranked by its own metric.
question: Which kind of model predicts best over five unlike data sets?
sweep:
  - dataset=diabetes,fifty-features,breast-cancer,wine-cultivars,election
  - model=mean,ridge,lasso,random_forest
  - seed=0,1
