"""
Decoding partial embeddings
===========================

*Part of my embedding is lost. Can I still get the image back?*

Yes. A component that is NaN counts as missing, and ``inverse_transform`` infers it from those that
are left. Here more and more components are dropped at random.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from skspn import SPAETransformer

train, test = train_test_split(load_digits().data, test_size=300, random_state=0)
act = SPAETransformer(embedding="act", random_state=0).fit(train)
cat = SPAETransformer(FrozenEstimator(act.estimator_), embedding="cat", codes="all").fit(train)
rich = SPAETransformer(FrozenEstimator(act.estimator_)).fit(train)
rng = np.random.default_rng(0)


def decode_without(spae, share):
    embedded = spae.transform(test)
    return spae.inverse_transform(np.where(rng.random(embedded.shape) < share, np.nan, embedded))


# %%
# With nothing lost, ACT and CAT decode to the same image: the mode of the part of the circuit that
# suits the original best. With everything lost, they give the model's own mode. The default, rich
# embedding holds every pixel, and its nodes stand in for those that are lost.

shares = np.linspace(0, 1, 11)
_, ax = plt.subplots(figsize=(6.5, 3.5), layout="constrained")
for name, spae in ("ACT: activations", act), ("CAT: codes", cat), ("rich", rich):
    errors = [np.abs(decode_without(spae, share) - test).mean() for share in shares]
    ax.plot(100 * shares, errors, "o-", label=f"{name}, {len(spae.components_)} components")
ax.set(xlabel="components lost (%)", ylabel="error a pixel, of 16 grey levels")
ax.legend()

# %%
# These are unseen digits, decoded from what is left of their rich embeddings.

rows = {"original": test} | {f"{s:.0%} lost": decode_without(rich, s) for s in (0, 0.3, 0.6, 0.9)}
_, axes = plt.subplots(len(rows), 10, figsize=(8, 3.8), layout="constrained")
for row, (name, images) in zip(axes, rows.items()):
    for ax, image in zip(row, images):
        ax.imshow(image.reshape(8, 8), cmap="gray_r", vmin=0, vmax=16)
        ax.set(xticks=[], yticks=[])
    row[0].set_ylabel(name, rotation=0, va="center", ha="right")
plt.show()
# sphinx_gallery_thumbnail_number = 2
