"""
Tuning with GridSearchCV
========================

*How do I choose the parameters of a model that has no target?*

By the likelihood of held-out rows, which is what ``score`` returns. So scikit-learn's searches work
as they are. Here we tune a single tree, the quickest kind of model.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV, cross_val_score

from skspn import MSPNDensityEstimator
from skspn.datasets import make_mixed_table

customers = make_mixed_table(1000, random_state=0)
tree = MSPNDensityEstimator(structure="learnspn", random_state=0)
grid = {"min_samples_split": [10, 20, 50, 100, 200, 500], "rdc_threshold": [0.1, 0.3, 0.6]}
search = GridSearchCV(tree, grid, cv=3).fit(customers)
print(f"best tree:     {search.best_score_:.2f} nats a row, with {search.best_params_}")

# %%
# ``skspn.search_space(tree)`` suggests a grid if you have none in mind. But first try the default
# model: it weighs several kinds of circuit on held-out rows by itself.

default = cross_val_score(MSPNDensityEstimator(random_state=0), customers, cv=3).mean()
print(f"default model: {default:.2f} nats a row")

# %%
# A tree misses dependence if it stops splitting rows early, or splits columns too readily.

results = pd.DataFrame(search.cv_results_)
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for threshold, own in results.groupby("param_rdc_threshold"):
    ax.plot(
        own["param_min_samples_split"],
        own["mean_test_score"],
        "o-",
        label=f"one tree, rdc_threshold={threshold}",
    )
ax.axhline(default, color="black", linestyle="--", label="default model, untuned")
ax.set(xscale="log", xlabel="min_samples_split", ylabel="held-out log-likelihood (nats a row)")
ax.set_xticks(grid["min_samples_split"], grid["min_samples_split"])
ax.minorticks_off()
ax.legend()
plt.show()
