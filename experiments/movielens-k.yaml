question: How does the error of item-item filtering change with the number of neighbours?
defaults:
  - dataset: movielens
  - split: kfold
  - model: item_knn
  - ranking: none
sweep:
  - model.k=1,2,3,5,10,15,20,30,40,60,100,200
