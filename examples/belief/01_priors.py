"""
Draws from the three priors
===========================

*What does the belief network expect before it has seen any data?*

Its prior is built from the Indian buffet process (IBP). Customers come one by one. Each takes
dishes by their popularity, and tries a few new ones. A customer is a unit, and its dishes are
its parents.
"""

import matplotlib.pyplot as plt

from skspn.belief import sample_cibp, sample_ecibp, sample_ibp
from skspn.plot import BeliefNetworkDisplay

# %%
# ``alpha`` is the number of dishes that a customer takes on average. A larger ``beta`` makes the
# customers share fewer of them.

settings = [(3, 0.3), (3, 1), (3, 5)]
draws = [sample_ibp(25, alpha=alpha, beta=beta, random_state=0) for alpha, beta in settings]
widths = [draw.shape[1] for draw in draws]
_, axes = plt.subplots(
    1, 3, figsize=(9, 3.6), layout="constrained", width_ratios=widths, sharey=True
)
for ax, draw, (_, beta) in zip(axes, draws, settings):
    ax.imshow(draw, cmap="Blues", aspect="auto")
    ax.set(title=f"beta = {beta}", xlabel="dish")
axes[0].set_ylabel("customer")

# %%
# In the cascading process (CIBP) the dishes become the customers of the next restaurant, until
# nobody takes a dish. That gives a network of any width and depth. In the extended process (eCIBP)
# the earlier layers visit each restaurant too, and their edges, in orange, jump layers.

_, axes = plt.subplots(2, 4, figsize=(10, 6), layout="constrained")
for row, (name, prior) in zip(axes, {"CIBP": sample_cibp, "eCIBP": sample_ecibp}.items()):
    for seed, ax in enumerate(row, start=7):
        network = prior(6, alpha=1.0, random_state=seed)
        BeliefNetworkDisplay.from_network(network, ax=ax, legend=False)
        ax.set_title(f"{name}: {network.n_units} units, {network.n_edges} edges", size="medium")
plt.show()
# sphinx_gallery_thumbnail_number = 2
