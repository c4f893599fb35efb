"""
A difference, other things equal
================================

*Does diabetes advance faster in one sex than in the other?*

The rows are the 442 patients of Efron, Hastie, Johnstone and Tibshirani (2004), who give the sexes
only as 1 and 2. One fit compares them, with any of the other columns held equal.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_diabetes

from skspn import MSPNDensityEstimator

patients = load_diabetes(as_frame=True, scaled=False).frame
patients = patients.rename(columns={"target": "progression", "s3": "hdl", "s5": "triglycerides"})
model = MSPNDensityEstimator(random_state=0).fit(patients)
sexes = {"sex": (2, 1)}

# %%
# As they come, the two groups hardly differ. But the second sex has the higher blood pressure and
# the lower HDL, which both go with faster progression. Among patients who are alike in those,
# it fares better. That compares patients, and does not say why they differ.

held_equal = {
    "nothing": [],
    "age and BMI": ["age", "bmi"],
    "and blood pressure": ["age", "bmi", "bp"],
    "and HDL": ["age", "bmi", "bp", "hdl"],
    "everything": None,
}
found = pd.DataFrame(
    [model.contrast(patients, "progression", between=sexes, adjust=a) for a in held_equal.values()],
    list(held_equal),
)
_, ax = plt.subplots(figsize=(6.5, 2.8), layout="constrained")
ax.errorbar(found["value"], found.index, xerr=found["high"] - found["value"], fmt="o")
ax.axvline(0, color="0.6", linewidth=1)
ax.set(xlabel="progression of sex 2 less that of sex 1, with a 95% interval", ylabel="held equal")
ax.invert_yaxis()
plt.show()

# %%
# The outcome may be an event. This is the difference in the chance of a fast progression.

model.contrast(patients, {"progression": pd.Interval(200, 400)}, between=sexes)
