"""A first look at a file with pandas: FILE."""

import sys

import matplotlib.pyplot as plt
import pandas as pd

plt.switch_backend("agg")
frame = pd.read_csv(sys.argv[1])
print(frame.describe(include="all"))
frame.select_dtypes("number").iloc[:, :12].hist()
plt.savefig("histograms.png")
