"""What a model costs in time, size and memory. Run it with nothing else on the machine."""

import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from answers import load_case
from protocol import cpu_timed, parser
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from skspn import MSPNDensityEstimator, SPNClassifier, SPNOutlierDetector, SPNRegressor

CASES = [("cps", 500), *((name, 5000) for name in ("cps", "adult", "diamonds", "flights"))]
CASES += [("adult", 25_000)]


def forest_seconds(table):
    """Time 100 trees that predict the first numeric column from the others."""
    labels = table.select_dtypes(exclude="number")
    coded = table.assign(**{name: pd.factorize(labels[name])[0] for name in labels})
    target = coded.pop(table.select_dtypes("number").columns[0])
    forest = RandomForestRegressor(max_features="sqrt", random_state=0)
    return cpu_timed(forest.fit, coded, target, repeat=2)[1]


def cost(Estimator, table, target=None):
    X, y = (table.drop(columns=target), table[target]) if target else (table, None)
    runs = []
    for seed in range(3):
        model, seconds = cpu_timed(Estimator(random_state=seed).fit, X, y, repeat=2)
        megabytes = len(pickle.dumps(model)) / 1e6
        runs.append([seconds, seconds / forest_seconds(table), megabytes])
    return pd.Series(np.mean(runs, axis=0), ["fit, s", "over the forest", "MB"])


def peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def fits(data):
    found = {case: cost(MSPNDensityEstimator, load_case(data, *case)[0]) for case in CASES}
    print(pd.DataFrame(found).T.round(2), "\nmean", pd.DataFrame(found).T.mean().round(2).tolist())


def tasks(data):
    adult = load_case(data, "adult", 5000)[0]
    targets = {SPNClassifier: adult.columns[-1], SPNRegressor: "age", SPNOutlierDetector: None}
    print(pd.DataFrame({E.__name__: cost(E, adult, y) for E, y in targets.items()}).T.round(2))
    loaded = pickle.loads(pickle.dumps(SPNOutlierDetector(random_state=0).fit(adult)))
    for call in "first", "second":
        print(f"{call} suspects after loading: {cpu_timed(loaded.suspects, adult)[1]:.2f} s")


def queries(data):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 20)) + rng.normal(size=(2000, 20))
    model, seconds = cpu_timed(MSPNDensityEstimator(random_state=0).fit, wide, repeat=2)
    spent = cpu_timed(model.mutual_information, repeat=2)[1]
    print(f"mutual_information of 20 columns: {spent:.2f} s, or {spent / seconds:.2f} fits")

    shops = rng.integers(1000, size=20_000)
    sales = pd.DataFrame(
        {"shop": [f"no. {shop}" for shop in shops], "sale": rng.normal(shops / 100)}
    )
    model = MSPNDensityEstimator(random_state=0).fit(sales.assign(items=rng.poisson(3, len(shops))))
    spent = cpu_timed(model.expectation, "sale", by="shop", repeat=2)[1]
    print(f"expectation by 1,000 labels: {spent:.2f} s")

    model = MSPNDensityEstimator(random_state=0).fit(load_case(data, "cps", 5000)[0])
    model.sample(1)
    Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak so far
    before = peak_megabytes()
    size = model.sample(2_000_000).memory_usage(deep=True).sum() / 1e6
    ratio = (peak_megabytes() - before) / size
    print(f"two million rows: {size:.0f} MB, and {ratio:.1f} times that at the peak")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fits, tasks, queries)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = options.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        for name in args.parts:
            parts[name](args.data)
