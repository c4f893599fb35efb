"""How default fits grow with rows and columns, and a Dask fit of more than the workers can hold."""

import resource
import tempfile
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import timed

from skspn import MSPNDensityEstimator
from skspn.datasets import make_mixed_table

MB = 1e6


def wide_table(n_rows, n_columns, seed):
    """Numbers, counts and labels, each driven by two of eight hidden factors."""
    structure, rng = np.random.default_rng(0), np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, 8))
    z = factors[:, structure.integers(8, size=(2, n_columns))].sum(axis=1)
    z += rng.normal(size=z.shape)
    kinds = [
        lambda x: x,
        lambda x: rng.poisson(np.exp(x / 2)),
        lambda x: pd.cut(x, [-99, -1, 1, 99]),
    ]
    return pd.DataFrame({f"c{j}": kinds[j % 3](x) for j, x in enumerate(z.T)})


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / MB


def measure(folder):
    """Fit in a process of its own, whose peak memory has seen nothing else."""
    MSPNDensityEstimator().fit(make_mixed_table(500))  # imports what a fit needs
    before = peak_megabytes()
    train, test = (pd.read_pickle(folder / name) for name in ("train", "test"))
    model, seconds = timed(MSPNDensityEstimator(random_state=0).fit, train)
    return {
        "rows": len(train),
        "columns": train.shape[1],
        "table MB": train.memory_usage(deep=True).sum() / MB,
        "seconds": seconds,
        "peak MB above the start": peak_megabytes() - before,
        "edges": model.circuit_.n_edges,
        "likelihood": model.score(test),
    }


def growth(tables):
    results = []
    for train, test in tables:
        with tempfile.TemporaryDirectory() as folder:
            train.to_pickle(Path(folder, "train"))
            test.to_pickle(Path(folder, "test"))
            with ProcessPoolExecutor(1, get_context("forkserver")) as process:
                results.append(process.submit(measure, Path(folder)).result())
        print(results[-1], flush=True)
    print(pd.DataFrame(results).round(3).to_string(index=False))


def rows(sizes=(100_000, 1_000_000)):
    test = make_mixed_table(20_000, random_state=1)
    growth((make_mixed_table(n, random_state=0), test) for n in sizes)


def columns(sizes=(100, 1000)):
    growth((wide_table(5000, n, 0), wide_table(1000, n, 1)) for n in sizes)


def longest(n_rows=100_000_000):
    """Fit a small mixture to the most rows that a table in memory may have."""
    parts = (wide_table(n_rows // 100, 3, seed) for seed in range(100))
    table = pd.concat(parts, ignore_index=True)
    print(f"{len(table):,} rows, {table.memory_usage().sum() / MB:,.0f} MB", flush=True)
    _, seconds = timed(small_model().fit, table)
    print(f"{seconds:.0f} s, peak {peak_megabytes():,.0f} MB with the table")


def small_model():
    small = {"n_estimators": 2, "n_latent_states": 8, "min_samples_split": 0.05}
    return MSPNDensityEstimator(**small, n_jobs=2, random_state=0)


def cluster(worker_megabytes=1000, table_megabytes=4200, rows_each=100_000, n_columns=30):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    test, size = wide_table(20_000, n_columns, 0), 0
    with tempfile.TemporaryDirectory() as folder:
        files = []
        while size < table_megabytes * MB:
            files.append(Path(folder, str(len(files))))
            part = wide_table(rows_each, n_columns, len(files))
            part.to_pickle(files[-1])
            size += part.memory_usage(deep=True).sum()
        print(f"{len(files) * rows_each:,} rows, {size / MB:,.0f} MB", flush=True)
        options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        workers = LocalCluster(n_workers=2, memory_limit=int(worker_megabytes * MB), **options)
        with workers, Client(workers):
            parts = dd.from_map(pd.read_pickle, files, meta=test[:0])
            fitted, seconds = timed(small_model().fit, parts)
        print(f"two workers: {seconds:.0f} s, likelihood {fitted.score(test):.4f}", flush=True)
        whole = pd.concat(map(pd.read_pickle, files), ignore_index=True)
    fitted, seconds = timed(small_model().fit, whole)
    print(f"in memory: {seconds:.0f} s, likelihood {fitted.score(test):.4f}")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (rows, columns, longest, cluster)}
    options = ArgumentParser(description=__doc__)
    options.add_argument("task", choices=tasks)
    options.add_argument("sizes", nargs="*", type=int, help="of the tables, for rows or columns")
    args = options.parse_args()
    tasks[args.task](*[args.sizes] if args.sizes else [])
