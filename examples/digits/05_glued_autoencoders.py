"""
Filling in half an image
========================

*I have two encoders that know nothing of each other. Can one's code predict the other's?*

Learn one model of both codes, side by side. Then either half of an image gives the other: encode
the half that is there, impute the missing code, and decode it. Any autoencoders serve. These two
are linear ones, PCA.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from skspn import MSPNDensityEstimator

train, test = train_test_split(load_digits().data, test_size=300, random_state=0)
pixel_row, pixel_column = np.divmod(np.arange(64), 8)
WIDTH = 10


def complete(halves):
    """Yield for each half the test images, with the other half filled in."""
    coders = [PCA(WIDTH).fit(train[:, half]) for half in halves]
    codes = np.hstack([coder.transform(train[:, half]) for coder, half in zip(coders, halves)])
    glue = MSPNDensityEstimator(random_state=0).fit(codes)
    for seen, hidden in (0, 1), (1, 0):
        codes = np.full((len(test), 2, WIDTH), np.nan)
        codes[:, seen] = coders[seen].transform(test[:, halves[seen]])
        codes = glue.impute(codes.reshape(len(test), -1)).reshape(codes.shape)
        images = test.copy()
        images[:, halves[hidden]] = coders[hidden].inverse_transform(codes[:, hidden])
        yield images, halves[hidden]


filled = dict(zip(["bottom", "top"], complete([pixel_row < 4, pixel_row >= 4])))
filled |= zip(["right", "left"], complete([pixel_column < 4, pixel_column >= 4]))
for name, (images, hidden) in filled.items():
    error, plain = (np.abs(guess - test)[:, hidden].mean() for guess in (images, train.mean(0)))
    print(f"{name:>6} half: off by {error:.2f} grey levels; the mean image by {plain:.2f}")

# %%
# The blue pixels are the model's.

rows = {"original": (test, np.zeros(64, bool))} | filled
_, axes = plt.subplots(len(rows), 10, figsize=(8, 3.8), layout="constrained")
for row, (name, (images, hidden)) in zip(axes, rows.items()):
    for ax, image in zip(row, images):
        for colours, mask in ("gray_r", hidden), ("Blues", ~hidden):
            ax.imshow(np.ma.array(image, mask=mask).reshape(8, 8), cmap=colours, vmin=0, vmax=16)
        ax.set(xticks=[], yticks=[])
    row[0].set_ylabel(name, rotation=0, va="center", ha="right")
plt.show()
