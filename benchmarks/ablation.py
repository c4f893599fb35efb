"""What is lost without each base learner and each correction, beside the spread between seeds."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from answers import FOLDERS, answer_scores, load_case
from features import CLASSES, load_task
from protocol import dequantize, load_table, parser
from sklearn.metrics import log_loss, roc_auc_score
from tables import TARGETS, holes, imputation_error

from skspn import MSPNDensityEstimator, SPNClassifier, SPNRegressor
from skspn.learn import _outlying
from skspn.learn.ensemble import _base_learners, _learner, _supervised
from skspn.learn.ensemble._weights import row_weights
from skspn.learn.forest import _chained_equations
from skspn.learn.forest import _learner as _forest
from skspn.model import _supervision

N_TRAIN, N_TEST, N_COUNTED = 2000, 2000, 30_000


def without_learners(*names):
    plan_of = _base_learners.Plan.of

    def lacking(data, settings):
        plan = plan_of(data, settings)
        graphs = {name: learner for name, learner in plan.graphs.items() if name not in names}
        return replace(plan, graphs=graphs, forest=None if "forest" in names else plan.forest)

    return patch.object(_base_learners.Plan, "of", lacking)


def density(data, name, seed):
    train, others = load_case(data, name, N_TRAIN)
    model, test = MSPNDensityEstimator(random_state=seed), others[:N_TEST]
    answers = answer_scores(model.fit(train), train, others[:N_COUNTED])
    filled = model.fit(train.mask(holes(train, 0))).impute(test.mask(holes(test, 1)))
    with_holes = answer_scores(model, train, others[:N_COUNTED])
    smooth_train, smooth_test = dequantize(train, test)
    return {
        "likelihood": model.fit(smooth_train).score(smooth_test),
        "error": answers["error"],
        "kept": answers["kept"],
        "kept, holes": with_holes["kept"],
        "imputation": imputation_error(train, test, filled),
    }


def outlying_value(data, name, seed):
    """Put a typing error in one wage, and compare the other regions' means with their rows'."""
    train = load_case(data, name, N_TRAIN)[0]
    train.loc[0, "wage"] = 1e8
    found = MSPNDensityEstimator(random_state=seed).fit(train).expectation("wage", by="region")
    ratios = (found / train.groupby("region")["wage"].mean()).drop(train.loc[0, "region"])
    return {"error of means, %": 100 * (ratios - 1).abs().mean()}


def classification(data, name, seed):
    X, X_test, y, y_test = load_task(data, name)
    p = SPNClassifier(random_state=seed).fit(X, y).predict_proba(X_test)
    auc = roc_auc_score(y_test, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr")
    return {"auc": auc, "log-loss": log_loss(y_test, p)}


def regression(data, name, seed):
    X, X_test = (part[:N_TRAIN] for part in load_table(data, name))
    y, y_test = X.pop(TARGETS[name]), X_test.pop(TARGETS[name])
    model = SPNRegressor(random_state=seed).fit(X, y)
    return {
        "r2": model.score(X_test, y_test),
        "within 80%": 100 * y_test.between(*model.predict_interval(X_test, 0.8).T).mean(),
    }


NO_VOTES = patch.object(_supervision, "_supervised_weight", lambda *_: 0.0)
# For each task, its tables, and how to take out each part that it can show.
TASKS = {
    density: (
        FOLDERS,
        {
            "LearnSPN": without_learners("learnspn", "random_learnspn"),
            "latent tree": without_learners("latent_tree"),
            "forest": without_learners("forest"),
            "trials": patch.object(_learner, "row_weights", lambda trials: np.ones(len(trials))),
            "events": patch.object(_learner, "member_weights", lambda own, _: row_weights(own)),
            "raking": patch.object(_learner, "raked", lambda circuit, *_: circuit),
            "forest's calibration": patch.object(_forest, "_MAX_FACTOR", 1),
            "linear trend": patch.object(_chained_equations._Chain, "_trend", lambda *_: 0),
        },
    ),
    outlying_value: (["cps"], {"outlying rows": patch.object(_outlying, "_MAX_SHARE", 0)}),
    classification: (
        CLASSES,
        {
            "supervised forest": NO_VOTES,
            "choice of its leaves": patch.object(_supervised, "_MAX_STEPS", 0),
        },
    ),
    regression: (
        TARGETS,
        {
            "supervised forest": NO_VOTES,
            "calibration": patch.object(
                _supervision, "shares_below", lambda *_: _supervision.UNCALIBRATED
            ),
        },
    ),
}


def by_seed(task, data, names, seeds):
    runs = ([task(data, name, seed) for name in names] for seed in seeds)
    return pd.DataFrame([pd.DataFrame(run).mean() for run in runs])


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of the models")
    options.add_argument("--without", nargs="+", help="take out only these; 'nothing' is one")
    options.add_argument("--tasks", nargs="+", choices=[task.__name__ for task in TASKS])
    args = options.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for task, (names, parts) in TASKS.items():
        for part, removal in {"nothing": nullcontext(), **parts}.items():
            if part in (args.without or [part]) and task.__name__ in (
                args.tasks or [task.__name__]
            ):
                with removal:
                    runs = by_seed(task, args.data, args.sets or names, args.seeds)
                figures = (f"{k} {own.mean():.3f} ± {own.std():.3f}" for k, own in runs.items())
                print(f"without {part}:", *figures, sep="  ", flush=True)
