"""
Hybrid mutual information
=========================

*Which pixels tell the digit, and which tell a 3 from an 8?*

The digit is a label and a pixel is a number. One model of both gives the mutual information between
them, under any condition, with no second fit.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from skspn import MSPNDensityEstimator

digits = load_digits(as_frame=True)
table = digits.data.assign(digit=digits.target.astype("category"))
model = MSPNDensityEstimator(structure="latent_tree", random_state=0).fit(table)

questions = {"all ten": None} | {
    f"{a} or {b}": {"digit": [a, b]} for a, b in [(3, 8), (1, 7), (5, 6)]
}
maps = {
    name: [model.mutual_information("digit", pixel, given) for pixel in digits.data]
    for name, given in questions.items()
}

# %%
# A 3 and an 8 differ on the left, where the 3 is open.

figure, axes = plt.subplots(1, len(maps), figsize=(9, 2.5), layout="constrained")
for ax, (name, nats) in zip(axes, maps.items()):
    image = ax.imshow(np.reshape(nats, (8, 8)), cmap="Blues", vmin=0, vmax=np.max([*maps.values()]))
    ax.set(title=name, xticks=[], yticks=[])
figure.colorbar(image, ax=axes, label="mutual information (nats)", shrink=0.85)
plt.show()
