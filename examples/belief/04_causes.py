"""
The hidden causes in a medical table
====================================

*Which measurements move together, and for how many separate reasons?*

The table has 442 patients with diabetes: their age, sex and body, some blood values, and how far
the disease had progressed a year later. ``causes_`` says what share of each column's variance each
hidden cause explains.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

from skspn import CIBPBeliefNetwork
from skspn.plot import BeliefNetworkDisplay

names = {"bp": "pressure", "s1": "cholesterol", "s2": "LDL", "s3": "HDL", "s5": "triglycerides"}
names |= {"s6": "glucose", "target": "progression"}
patients = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=names)
# That column is the ratio of two others.
patients = patients.drop(columns="s4").astype({"sex": "category"})
model = CIBPBeliefNetwork(n_iter=400, random_state=0).fit(patients)

causes = model.causes_
_, ax = plt.subplots(figsize=(8, 3.4), layout="constrained")
plt.colorbar(ax.imshow(causes, cmap="Blues", vmin=0, vmax=1), label="share of variance")
ax.set_xticks(range(causes.shape[1]), causes.columns, rotation=40, ha="right")
ax.set_yticks(causes.index, [f"cause {k} ({a:.0%})" for k, a in model.cause_agreement_.items()])
ax.set_title("The causes, and the share of the chains that found each")

# %%
# Each of three blood fats has a cause of its own, and that of LDL drives the total cholesterol. One
# cause ties the body mass to the disease's progression, and one ties age and sex to blood pressure.
#
# This is the most typical of the sampled networks. The units without a number explain too little,
# or only the noise of one column.

BeliefNetworkDisplay.from_estimator(model)
plt.show()
