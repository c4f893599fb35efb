"""
Tuning a whole Pipeline
=======================

*How do I tune an embedding together with the multi-label classifier behind it?*

Put both in a ``Pipeline``, and search by the score that you care about.

Each row here is two of scikit-learn's handwritten digits, written over each other, and its labels
say which digits are there. To use one of MULAN's sets instead, pass its file from the
:doc:`benchmarks' data </benchmarks>`: ``python 07_tuned_pipeline.py DATA/mulan/scene.npz``.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

from skspn import SPAEClassifier, SPAETransformer, search_space

if len(sys.argv) > 1:
    file = np.load(sys.argv[1])
    X, Y, is_test = file["X"], file["Y"], file["is_test"]
else:
    images, digits = load_digits(return_X_y=True)
    pairs = np.random.default_rng(0).permutation(1796).reshape(-1, 2)
    X, Y = images[pairs].max(axis=1), MultiLabelBinarizer().fit_transform(digits[pairs])
    is_test = np.arange(len(X)) >= 600
X, X_test, Y, Y_test = X[~is_test], X[is_test], Y[~is_test], Y[is_test]

# %%
# The classifier's ``objective`` and the search's ``scoring`` name the same score. ``search_space``
# suggests a grid for the embedding, and the penalty of the logistic regressions joins it.

logistic = LogisticRegression(max_iter=1000)
embed = SPAETransformer(random_state=0)
classify = SPAEClassifier(logistic, objective="jaccard", random_state=0)
pipeline = Pipeline([("embed", embed), ("classify", classify)])

grid = {f"embed__{name}": values for name, values in search_space(embed).items()}
grid["classify__predictor__C"] = [0.1, 1, 10]
jaccard, folds = get_scorer("jaccard_samples"), KFold(3, shuffle=True, random_state=0)
search = GridSearchCV(pipeline, grid, scoring=jaccard, cv=folds).fit(X, Y)
print({name: value for name, value in search.best_params_.items() if name != "embed__estimator"})

# %%
# Judge the winner on rows that the search never saw, beside a logistic regression for each label
# that is tuned in the same way. ``SPAEClassifier`` alone, whose default predictor tunes itself, is
# the baseline to try first.

plain = make_pipeline(StandardScaler(), OneVsRestClassifier(logistic))
penalties = {"onevsrestclassifier__estimator__C": [0.01, 0.1, 1, 10]}
models = {
    "logistic regression, tuned": GridSearchCV(plain, penalties, scoring=jaccard, cv=folds),
    "SPAEClassifier alone": SPAEClassifier(objective="jaccard", random_state=0),
}
scores = {name: jaccard(model.fit(X, Y), X_test, Y_test) for name, model in models.items()}
scores["the Pipeline, tuned"] = jaccard(search, X_test, Y_test)

ax = pd.Series(scores).sort_values().plot.barh(figsize=(7, 2.6), width=0.7, xlim=(0, 1))
ax.bar_label(ax.containers[0], fmt="{:.3f}", padding=3)
ax.set(xlabel="Jaccard index on the test rows")
ax.figure.set_layout_engine("constrained")
plt.show()

# %%
# The Pipeline passes the embedded rows on, and its last step lists their likeliest sets.

best = search.best_estimator_
sets, probabilities = best["classify"].top_sets(best["embed"].transform(X_test[:1]))
print("true:", np.flatnonzero(Y_test[0]))
for labels, probability in zip(sets[0], probabilities[0]):
    print(f"{probability:5.0%}", np.flatnonzero(labels))
