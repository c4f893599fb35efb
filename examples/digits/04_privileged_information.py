"""
Privileged information
======================

*Some columns exist only for my training rows. Are they of any use?*

They can be. They shape the groups that the model forms, and at prediction they are summed out
exactly. Here each training image comes with up to 32 yes-or-no attributes of its digit, drawn at
random, and a test image with none.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from skspn import MSPNDensityEstimator, SPNClassifier

images, y = load_digits(return_X_y=True)
results = []
for seed in range(5):
    train, test, y_train, y_test = train_test_split(images, y, random_state=seed)
    pca = PCA(16).set_output(transform="pandas").fit(train)
    train, test = pca.transform(train), pca.transform(test)
    attributes = np.random.default_rng(seed).random((10, 32)) < 0.5
    for n in 0, 2, 4, 8, 16, 32:
        classifier = SPNClassifier(MSPNDensityEstimator(structure="learnspn"), random_state=seed)
        classifier.fit(train, y_train, privileged=attributes[y_train, :n] if n else None)
        # Every column but the image's own is missing here, and so is summed out.
        joint = classifier.estimator_
        likelihood = joint.score(test.reindex(columns=joint.feature_names_in_))
        results.append((n, classifier.score(test, y_test), likelihood))

results = pd.DataFrame(results, columns=["attributes", "accuracy", "log-likelihood of the image"])
results.groupby("attributes").mean().round(3)

# %%
# Each dot is one split into training and test rows, and the line is their mean. The classifier
# gains. The likelihood of the images moves less than it does between splits.

_, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for ax, measure in zip(axes, results.columns[1:]):
    means = results.groupby("attributes")[measure].mean()
    ax.plot(results["attributes"], results[measure], "o", color="C0", alpha=0.3)
    ax.plot(means)
    ax.set(xlabel="privileged columns", xticks=means.index, title=f"test {measure}")
plt.show()
