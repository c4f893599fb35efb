"""
Explained outliers
==================

*Some records of my table are wrong. Which ones, and which of their cells?*

We spoil three of 2,000 rows. Each new value is common in its column, and wrong only beside the rest
of its row, so no check of ranges would find it.
"""

import matplotlib.pyplot as plt

from skspn import SPNOutlierDetector
from skspn.datasets import make_mixed_table
from skspn.plot import OutlierExplanationDisplay

columns = ["age", "job", "income", "plan", "owner"]
customers = make_mixed_table(2000, missing=0, random_state=0)[columns]
mistakes = [("student", "age", 66), ("retired", "age", 21), ("engineer", "income", 8.5)]
spoiled = []
for job, column, value in mistakes:
    spoiled.append(customers.index[customers["job"] == job][0])
    customers.loc[spoiled[-1], column] = value

# %%
# The detector learns from the spoiled table, and is told nothing. These are its least probable rows.

detector = SPNOutlierDetector(contamination=0.005, random_state=0).fit(customers)
ranked = customers.assign(
    score=detector.score_samples(customers), spoiled=customers.index.isin(spoiled)
)
ranked.nsmallest(6, "score").round(1)

# %%
# ``explain`` scores each cell given the rest of its row. The display draws how much lower that is
# than usual. Where two cells contradict each other, both can stand out.

_, axes = plt.subplots(1, 3, figsize=(11, 3), layout="constrained", sharex=True)
for ax, row in zip(axes, spoiled):
    OutlierExplanationDisplay.from_estimator(detector, customers, row=row, ax=ax)
plt.show()
