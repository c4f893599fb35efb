"""
Imputation in a Pipeline
========================

*A third of my cells are missing, and my classifier needs them all. What should I fill in?*

``SPNImputer`` fills each cell with what the rest of its row suggests. It takes numbers and labels
together, and learns from incomplete rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skspn import MSPNDensityEstimator, SPNImputer
from skspn.datasets import make_mixed_table

customers = make_mixed_table(1500, missing=0, random_state=0)
complete, y = customers[["age", "income", "job"]], customers["plan"]
X = complete.mask(np.random.default_rng(0).random(complete.shape) < 1 / 3)

imputers = {
    "mean and mode": make_column_transformer(
        (SimpleImputer(), ["age", "income"]),
        (SimpleImputer(strategy="most_frequent"), ["job"]),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas"),
    "SPNImputer": SPNImputer(MSPNDensityEstimator(n_estimators=3), random_state=0).set_output(
        transform="pandas"
    ),
}
encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
for name, imputer in imputers.items():
    pipeline = make_pipeline(imputer, encoder, LogisticRegression())
    loss = -cross_val_score(pipeline, X, y, cv=3, scoring="neg_log_loss").mean()
    print(f"{name:>13}: log loss {loss:.3f}")

# %%
# We hid the cells ourselves, so we can hold the guesses against the truth.

hidden = X["income"].isna()
n_clues = X.loc[hidden, ["age", "job"]].count(axis=1)
truth = complete.loc[hidden, "income"]
_, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained", sharex=True, sharey=True)
for ax, (name, imputer) in zip(axes, imputers.items()):
    guess = imputer.fit_transform(X).loc[hidden, "income"]
    for n, label in (2, "age and job"), (1, "one of them"), (0, "neither"):
        ax.scatter(truth[n_clues == n], guess[n_clues == n], s=12, alpha=0.6, label=label)
    ax.axline((0, 0), slope=1, color="0.6", linewidth=1)
    ax.set(
        title=f"{name}: off by {(guess - truth).abs().mean():.1f} on average", xlabel="true income"
    )
axes[0].set_ylabel("imputed income")
axes[0].legend(title="known in the row")
plt.show()
