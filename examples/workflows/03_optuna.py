"""
Tuning with Optuna
==================

*Can I use Bayesian optimisation in place of a grid?*

Yes. ``search_space`` gives a scipy distribution for each parameter, and any optimiser can draw on
those. This example needs ``pip install optuna``.
"""

import matplotlib.pyplot as plt
import numpy as np
import optuna
from sklearn.model_selection import cross_val_score

from skspn import MSPNDensityEstimator, search_space
from skspn.datasets import make_mixed_table

table = make_mixed_table(1000, random_state=0)
model = MSPNDensityEstimator(structure="learnspn", random_state=0)
space = search_space(model, kind="distributions")


def suggest(trial, name, choices):
    if isinstance(choices, list):
        return choices[trial.suggest_categorical(name, range(len(choices)))]
    # Optuna picks a quantile, so any scipy distribution serves.
    value = choices.ppf(trial.suggest_float(name, 0.001, 0.999))
    return int(value) if hasattr(choices, "pmf") else float(value)


def held_out_likelihood(trial):
    options = {name: suggest(trial, name, choices) for name, choices in space.items()}
    trial.set_user_attr("options", options)
    return cross_val_score(model.set_params(**options), table, cv=3).mean()


optuna.logging.set_verbosity(optuna.logging.WARNING)
untuned = cross_val_score(model, table, cv=3).mean()
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(held_out_likelihood, n_trials=20)
print(f"Untuned: {untuned:.2f} nats a row")
print(f"Tuned:   {study.best_value:.2f} nats a row, with")
for name, value in study.best_trial.user_attrs["options"].items():
    print(f"  {name} = {value:.3g}")

# %%
# The best of many trials is a little optimistic. Judge the winner on rows of its own.

scores = [trial.value for trial in study.trials]
trials = np.arange(1, len(scores) + 1)
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(trials, scores, "o", label="trial")
ax.step(trials, np.maximum.accumulate(scores), where="post", label="best so far")
ax.axhline(untuned, color="black", linestyle="--", label="untuned tree")
ax.set(xlabel="trial", xticks=trials[4::5], ylabel="held-out log-likelihood (nats a row)")
ax.legend()
plt.show()
