"""
Drift
=====

*A new batch of interviews has arrived. Is it like the last one, and if not, where does it differ?*

The rows are 944 supervised from the American National Election Studies of 1996.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split
from statsmodels.datasets import anes96

from skspn import MSPNDensityEstimator
from skspn.plot import DriftDisplay

names = {"PID": "party", "selfLR": "left to right", "educ": "education", "TVnews": "days of news"}
supervised = anes96.load_pandas().data.rename(columns=names)[
    [*names.values(), "age", "income", "vote"]
]
old, new = train_test_split(supervised, test_size=350, random_state=0)
model = MSPNDensityEstimator(random_state=0).fit(old)

# %%
# A sound batch raises no alarm: with seven columns, that would be a p-value below 0.05 / 7.

model.drift(new)["p_value"].round(2)

# %%
# Now three things go wrong. A form fills in a default age, some incomes are lost, and a bad
# join gives half of the rows someone else's vote. The votes still add up as before, so no test
# of that column alone could see it. The party, which the vote contradicts, gets some blame.

spoilt = new.reset_index(drop=True)
spoilt.loc[::4, "age"] = 40
spoilt.loc[::6, "income"] = None
spoilt.loc[::2, "vote"] = spoilt.loc[::2, "vote"].to_numpy()[::-1]
DriftDisplay.from_estimator(model, spoilt)
plt.show()
