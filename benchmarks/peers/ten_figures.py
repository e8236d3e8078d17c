"""5-fold OLS on the diabetes data with pandas and statsmodels, saving ten matplotlib figures."""

import json
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm

plt.switch_backend("agg")
frame = pd.read_csv(sys.argv[1])
X, y = sm.add_constant(frame.drop(columns="target")), frame["target"]
predicted, fold_rmse = pd.Series(np.nan, y.index), []
for test in np.array_split(np.random.RandomState(0).permutation(len(y)), 5):
    predicted[test] = sm.OLS(y.drop(test), X.drop(test)).fit().predict(X.loc[test])
    fold_rmse.append(((y - predicted)[test] ** 2).mean() ** 0.5)
fit, residuals = sm.OLS(y, X).fit(), y - predicted

drawings = [
    lambda ax: ax.hist(y, 20),
    lambda ax: ax.boxplot(frame),
    lambda ax: ax.imshow(frame.corr()),
    lambda ax: ax.scatter(frame["bmi"], y),
    lambda ax: ax.plot(fold_rmse),
    lambda ax: ax.scatter(predicted, y),
    lambda ax: ax.scatter(predicted, residuals),
    lambda ax: sm.qqplot(residuals, line="s", ax=ax),
    lambda ax: ax.scatter(fit.get_influence().hat_matrix_diag, fit.resid_pearson),
    lambda ax: ax.errorbar(fit.params, fit.params.index, xerr=2 * fit.bse, fmt="o"),
]
for number, draw in enumerate(drawings):
    figure, ax = plt.subplots()
    draw(ax)
    figure.savefig(f"{number}.png")
    plt.close(figure)
print(json.dumps((residuals**2).mean() ** 0.5))
