"""
Mutual information between columns of any type
==============================================

*Which of my columns depend on each other, when some are numbers, some text and some dates?*

A correlation needs two numbers and sees only lines. Mutual information takes any two columns, and
the model gives it in one unit, nats, for every pair.
"""

import matplotlib.pyplot as plt

from skspn import MSPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.plot import MutualInformationDisplay

customers = make_mixed_table(3000, random_state=0)
model = MSPNDensityEstimator(random_state=0).fit(customers)
print(f"job and income: {model.mutual_information('job', 'income'):.2f} nats")
print(f"job's entropy:  {model.entropy('job'):.2f} nats, the most that anything can tell about it")

# %%
# Age and income are closely tied, but mostly because both follow the job. Under a condition we see
# what is left: among clerks, age says little about income, and income still tells of the plan.

columns = ["job", "age", "income", "plan", "owner", "claims", "joined"]
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
MutualInformationDisplay.from_estimator(
    model, columns=columns, name="all customers", ax=left, colorbar=False, vmax=1
)
MutualInformationDisplay.from_estimator(
    model, columns=columns[1:], given={"job": "clerk"}, ax=right, vmax=1
)
plt.show()
