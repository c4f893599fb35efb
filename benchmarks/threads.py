"""Two threads against one, beside what the machine gives work that shares nothing."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from protocol import load_binary, load_table, parser, timed
from threadpoolctl import threadpool_limits

from skspn import MSPNDensityEstimator, SPNDensityEstimator


def speed_up(run, repeat):
    """Alternate the two, so that a slow spell of the machine falls on both."""
    one, two = np.min([[timed(run, n)[1] for n in (1, 2)] for _ in range(repeat)], axis=0)
    return {"one thread, s": one, "two threads, s": two, "speed-up": one / two}


def matrix_products(n_threads):
    a = np.ones((300, 300))
    with threadpool_limits(1), ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(lambda _: [(a @ a.copy()).shape for _ in range(300)], range(2)))


def cases(data):
    yield "matrix products, for comparison", speed_up(matrix_products, 5)
    (train, _, test), adult = load_binary(data, "baudio"), load_table(data, "adult")
    sets = {"baudio": (SPNDensityEstimator, train, test), "adult": (MSPNDensityEstimator, *adult)}
    for name, (estimator, train, test) in sets.items():
        yield from fit_and_score(name, estimator(random_state=0), train, test)


def fit_and_score(name, model, train, test):
    model.fit(train[:200]).score(train[:200])  # imports what a fit needs
    yield f"default fit, {name}", speed_up(lambda n: model.set_params(n_jobs=n).fit(train), 3)
    yield f"scoring, {name}", speed_up(lambda n: model.set_params(n_jobs=n).score(test), 5)


if __name__ == "__main__":
    print(pd.DataFrame(dict(cases(parser(__doc__).parse_args().data))).T.round(2).to_string())
