"""The default outlier detector: its ranking, rows with holes, and broken correlations."""

import warnings

import numpy as np
import pandas as pd
from protocol import cpu_timed, load_table, parser
from sklearn.covariance import EmpiricalCovariance
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skspn import MSPNDensityEstimator, SPNOutlierDetector

SEEDS = range(3)
TABLES = ["titanic", "wine", "taxis", "adult", "diamonds"]
MAX_ROWS = 2000  # of a mixed table's training rows, and of its test rows


def mean_over_seeds(evaluate, *args):
    return pd.DataFrame([evaluate(*args, seed) for seed in SEEDS]).mean()


def show(results):
    table = pd.DataFrame(results).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string(), end="\n\n", flush=True)


def rank(path, seed):
    file, result = np.load(path), {}
    parts = train_test_split(
        file["X"], file["y"], test_size=0.3, stratify=file["y"], random_state=0
    )
    X, X_test, y, y_test = parts
    for training, rows in {"unlabelled": X, "clean": X[y == 0]}.items():
        detector, seconds = cpu_timed(SPNOutlierDetector(random_state=seed).fit, rows)
        result[training] = roc_auc_score(y_test, -detector.score_samples(X_test))
    return result | {"seconds": seconds}


def auc(args):
    """Train on all training rows of each anomaly set, and on the normal ones."""
    paths = sorted((args.data / "anomaly").glob("*.npz"))
    show({p.stem: mean_over_seeds(rank, p) for p in paths if p.stem in (args.sets or p.stem)})


def flag_by_pattern(train, test, estimator, missing, seed):
    rng = np.random.default_rng(seed)
    detector = SPNOutlierDetector(estimator, contamination=0.05, novelty=True, random_state=seed)
    detector.fit(train.mask(rng.random(train.shape) < missing))

    def flagged(holes):
        return np.mean(detector.predict(test.mask(np.broadcast_to(holes, test.shape))) < 0)

    width = test.shape[1]
    one_lost = [flagged(holes) for holes in np.eye(width, dtype=bool)]
    half_lost = [flagged(rng.permutation(width) < width // 2) for _ in range(10)]
    result = {"whole": flagged(False)}
    result |= {
        f"{share:.0%} of cells": flagged(rng.random(test.shape) < share) for share in (0.3, 0.6)
    }
    for name, shares in {"a column": one_lost, "half": half_lost}.items():
        result |= {f"{name}, least": min(shares), f"{name}, most": max(shares)}
    return result


def holes(args):
    """Flag 5% of ordinary new rows, which lack random cells, one column or half of the columns."""
    cases = [(None, 0), (None, 0.2), (MSPNDensityEstimator(rules=None), 0)]
    tables = {name: load_table(args.data, name) for name in args.sets or TABLES}
    for estimator, missing in cases:
        print(f"estimator={estimator}, with {missing:.0%} of the training cells missing")
        results = {}
        for name, (train, test) in tables.items():
            rows = train[:MAX_ROWS], test[:MAX_ROWS]
            results[name] = mean_over_seeds(flag_by_pattern, *rows, estimator, missing)
        show(results)


def readings(n_rows, n_columns, noise, n_labels, rng):
    """Return readings of one quantity, and labels of which the first tells its sign."""
    level = rng.normal(size=(n_rows, 1))
    numbers = pd.DataFrame(level + noise * rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    labels = rng.choice(list("abcd"), (n_rows, n_labels))
    labels[:, :1] = np.where(level > 0, "a", "b")
    return numbers.join(pd.DataFrame(labels).add_prefix("label"))


def mahalanobis(reference, rows):
    """Return the distance of each row's observed cells, less its mean and over its spread."""
    scores = []
    for row in rows - reference.location_:
        seen = ~np.isnan(row)
        distance = row[seen] @ np.linalg.solve(reference.covariance_[np.ix_(seen, seen)], row[seen])
        scores.append((distance - seen.sum()) / np.sqrt(2 * seen.sum()))
    return np.array(scores)


def find_broken(n_columns, noise, n_labels, missing, seed):
    """Shuffle the first reading among rows. All methods flag 1% of ordinary new rows."""
    rng = np.random.default_rng(seed)
    whole = [readings(1000, n_columns, noise, n_labels, rng) for _ in range(3)]
    whole[2]["x0"] = rng.permutation(whole[2]["x0"])
    clean, ordinary, broken = (rows.mask(rng.random(rows.shape) < missing) for rows in whole)
    broken = broken.dropna(subset="x0")
    # Mahalanobis distance gets the training rows without their holes.
    reference = EmpiricalCovariance().fit(whole[0].filter(like="x").to_numpy())
    methods = {
        "Mahalanobis": lambda rows: -mahalanobis(reference, rows.filter(like="x").to_numpy())
    }
    for novelty in False, True:
        detector = SPNOutlierDetector(novelty=novelty, random_state=seed).fit(clean)
        methods[f"novelty={novelty}"] = detector.score_samples
    return {
        name: np.mean(score(broken) < np.quantile(score(ordinary), 0.01))
        for name, score in methods.items()
    }


def correlation(args):
    """Find the rows in which one reading has left the others that it moves with."""
    cases = {
        "20 readings": (20, 0.1, 0, 0),
        "three times the noise": (20, 0.3, 0, 0),
        "5 readings": (5, 0.1, 0, 0),
        "100 readings": (100, 0.1, 0, 0),
        "and 5 labels": (20, 0.1, 5, 0),
        "and 30% of cells missing": (20, 0.1, 5, 0.3),
    }
    show({name: mean_over_seeds(find_broken, *case) for name, case in cases.items()})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (auc, holes, correlation)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = options.parse_args()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for name in args.parts:
            parts[name](args)
