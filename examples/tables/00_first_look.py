"""
A first look
============

*What do I get from one fit?*

A model of the whole table. It makes new rows, and gives any column's distribution given any others.
"""

import matplotlib.pyplot as plt
import pandas as pd

from skspn import MSPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.plot import SyntheticDataDisplay

customers = make_mixed_table(2000, missing=0, random_state=0)
model = MSPNDensityEstimator(random_state=0).fit(customers)

ages = pd.DataFrame({"age": range(18, 86)})
jobs = model.distribution("job", given=ages)

_, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
SyntheticDataDisplay.from_estimator(
    model, customers, x="age", y="income", hue="job", random_state=0, ax=axes[:2]
)
axes[0].set_title("a table's rows")
axes[1].set(title="its model's rows", ylabel="")
axes[1].get_legend().remove()
axes[2].stackplot(ages["age"], jobs.T, labels=jobs.columns, alpha=0.75)
axes[2].set(title="the model's P(job | age)", xlabel="age", xmargin=0, ylim=(0, 1))
axes[2].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, reverse=True)
for ax in axes:
    ax.spines[["top", "right"]].set_visible(False)
plt.show()
