# scikit-learn's SGDRegressor on standardised terms.
name: sgd
