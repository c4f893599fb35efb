"""
Explained predictions
=====================

*The model expects this patient's disease to advance quickly. Why?*

The rows are the 442 diabetes patients of Efron, Hastie, Johnstone and Tibshirani (2004). A joint
model can predict from any of a row's cells, so it can say what each of them adds.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

from skspn import SPNRegressor
from skspn.plot import ContributionDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X.rename(columns={"s1": "cholesterol", "s2": "ldl", "s3": "hdl", "s4": "cholesterol / hdl"})
X = X.rename(columns={"s5": "log triglycerides", "s6": "glucose", "bp": "blood pressure"})
regressor = SPNRegressor(random_state=0).fit(X[60:], y[60:])
patients = X[:60]

# %%
# The bars lead from the prediction for a patient of whom nothing is known to that for this one.

worst = int(regressor.predict(patients).argmax())
display = ContributionDisplay.from_estimator(regressor, patients, row=worst)
display.ax_.set_xlabel("progression of the disease after a year")
plt.show()

# %%
# Over many patients, the contributions show which columns matter, and in which direction.

contributions = regressor.explain(patients)
strongest = contributions.abs().mean().nlargest(3).index
_, axes = plt.subplots(1, 3, figsize=(8, 2.8), layout="constrained", sharey=True)
for ax, column in zip(axes, strongest):
    ax.scatter(patients[column], contributions[column], s=12)
    ax.axhline(0, color="0.6", linewidth=1)
    ax.set_xlabel(column)
axes[0].set_ylabel("contribution")
plt.show()
