"""Bayesian optimisation with Optuna, over the distributions that search_space suggests."""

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
print(f"Untuned: {cross_val_score(model, table, cv=3).mean():.2f} nats a row")
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(held_out_likelihood, n_trials=20)
print(f"Tuned:   {study.best_value:.2f}, with {study.best_trial.user_attrs['options']}")
