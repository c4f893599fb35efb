"""
Synthetic rows under a condition
================================

*I need rows that look like my table, and many more of one rare kind. Where do I get them?*

Sample the model. A condition is met exactly and without rejection, however rare it is. Synthetic
rows carry no privacy guarantee: they can be near-copies of real ones.
"""

import matplotlib.pyplot as plt
import pandas as pd

from skspn import MSPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.plot import SyntheticDataDisplay

customers = make_mixed_table(2000, missing=0, random_state=0)
model = MSPNDensityEstimator(random_state=0).fit(customers)
model.sample(5)

# %%
# The rows have the table's names, dtypes and precision, and its dependence between columns.

SyntheticDataDisplay.from_estimator(
    model, customers, x="age", y="income", hue="job", random_state=0
)

# %%
# Few customers have a premium plan and have claimed. We can have as many as we like.

rare = {"plan": "premium", "claims": pd.Interval(0, float("inf"))}
real = customers.query("plan == 'premium' and claims > 0")
synthetic = model.sample(1000, given=rare)
print(f"{len(real)} real rows; the model gives such a row the chance {model.probability(rare):.3f}")
pd.DataFrame(
    {"real": real.median(numeric_only=True), "synthetic": synthetic.median(numeric_only=True)}
)

# %%

SyntheticDataDisplay.from_samples(real, synthetic, x="age", y="income", hue="job")
plt.show()
