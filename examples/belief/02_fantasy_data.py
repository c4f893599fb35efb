"""
Fantasy data for a ring and a pinwheel
======================================

*Can a network choose its own size, and still learn a curved shape?*

``CIBPBeliefNetwork`` samples its graph along with its weights. Rows drawn from the sampled networks
are called fantasy data. The chains here are short, to keep the example quick.
"""

import matplotlib.pyplot as plt
import pandas as pd

from skspn import CIBPBeliefNetwork
from skspn.datasets import make_pinwheel, make_ring
from skspn.plot import BeliefNetworkDisplay, SyntheticDataDisplay, TraceDisplay

models = {}
_, axes = plt.subplots(2, 3, figsize=(11, 6.4), layout="constrained", width_ratios=[1, 1, 1.4])
for row, make in zip(axes, [make_ring, make_pinwheel]):
    X = pd.DataFrame(make(600, random_state=0), columns=["x", "y"])
    models[make] = model = CIBPBeliefNetwork(n_iter=300, n_chains=2, random_state=0).fit(X)
    SyntheticDataDisplay.from_estimator(model, X, random_state=0, ax=row[:2])
    BeliefNetworkDisplay.from_estimator(model, ax=row[2])
    row[2].set_title("one of the networks")

# %%
# These are the ring's chains. Many networks give nearly the same density, so the predictions and
# ``causes_`` settle long before the chains agree on a graph.

TraceDisplay.from_estimator(models[make_ring])
plt.show()
