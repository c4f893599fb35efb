"""
Symbol grounding
================

*Can a model tie words to pictures, and draw a description that it has never seen?*

We describe each digit by the strokes it has, and compress its image to 16 numbers. One model of the
booleans and the numbers together can then go either way.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from skspn import MSPNDensityEstimator

digits_with = {
    "upright": [1, 4, 5, 9],
    "loop": [0, 6, 8, 9],
    "left curve": [0, 6, 8],
    "right curve": [0, 2, 3, 5, 8],
    "bar": [2, 4, 5, 7],
    "double curve": [3, 8],
}
X, y = load_digits(return_X_y=True)
strokes = pd.DataFrame({name: np.isin(y, digits) for name, digits in digits_with.items()})
pca = PCA(16).set_output(transform="pandas").fit(X)
model = MSPNDensityEstimator(random_state=0).fit(strokes.join(pca.transform(X)))


def draw(descriptions):
    _, axes = plt.subplots(
        len(descriptions), 9, figsize=(9, 0.4 + 0.75 * len(descriptions)), layout="constrained"
    )
    for row, words in zip(axes, descriptions):
        given = {name: name in words for name in strokes}
        blank = pd.DataFrame([given]).reindex(columns=model.feature_names_in_)
        rows = pd.concat(
            [model.impute(blank), model.impute(blank, "mpe"), model.sample(7, given=given)]
        )
        for ax, image in zip(
            row, pca.inverse_transform(rows[pca.get_feature_names_out()].to_numpy())
        ):
            colours = "Blues" if ax in row[:2] else "gray_r"
            ax.imshow(image.reshape(8, 8), cmap=colours, vmin=0, vmax=16)
            ax.set(xticks=[], yticks=[])
        row[0].set_ylabel(", ".join(words), rotation=0, va="center", ha="right")
    for ax, title in zip(axes[0], ["mean", "mode", "samples"]):
        ax.set_title(title)


# %%
# First the descriptions of 0, 3, 4, 6 and 7. The mode is that of max-product, an approximation.

draw([[name for name in strokes if digit in digits_with[name]] for digit in (0, 3, 4, 6, 7)])

# %%
# No digit has the next ones. The model draws on the digits whose descriptions are nearest, so the
# mean is a blend of them.

draw(
    [
        ["loop", "left curve", "upright"],
        ["right curve", "bar", "double curve"],
        ["loop", "upright", "bar"],
        ["right curve"],
    ]
)
plt.show()
