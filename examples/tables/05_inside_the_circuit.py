"""
Inside the circuit
==================

*What does the model look like?*

It is a circuit of sums and products. A sum splits the rows into groups, with their shares as its
weights. A product splits the columns into groups that are independent there. A leaf is the
distribution of one column, drawn with its most probable value.
"""

import matplotlib.pyplot as plt

from skspn import MSPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.plot import CircuitDisplay

customers = make_mixed_table(1000, random_state=0)
small = MSPNDensityEstimator(structure="learnspn", min_samples_split=400, random_state=0)
small.fit(customers[["job", "age", "income"]])
CircuitDisplay.from_estimator(small)

# %%
# The default model mixes several circuits, and is far too large to draw. The display opens
# it where it covers the most rows and columns, and folds the rest into triangles.

model = MSPNDensityEstimator(random_state=0).fit(customers)
print(model.circuit_)
model.structures_.round(2)

# %%

CircuitDisplay.from_estimator(model)
plt.show()
