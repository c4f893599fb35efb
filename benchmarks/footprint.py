"""Time with a cold compile cache, and memory while scoring. Needs no data."""

import os
import subprocess
import sys
import tempfile
import tracemalloc

from skspn import SPNDensityEstimator
from skspn.datasets import make_mixed_table

COLD = """
import pathlib, sys, time
import skspn
print("kernels compiled by the import:", len(list(pathlib.Path(sys.argv[1]).rglob("*.nbi"))))
table, start = skspn.datasets.make_mixed_table(random_state=0), time.perf_counter()
skspn.{0}.fit(table).score(table)
print(f"first fit and score of {0}: {{time.perf_counter() - start:.1f}} s")
"""

if __name__ == "__main__":
    for model in "SPNDensityEstimator(structure='learnspn')", "MSPNDensityEstimator()":
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", COLD.format(model), cache]
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    train = make_mixed_table(5000, random_state=0)
    model = SPNDensityEstimator(structure="learnspn", random_state=0).fit(train)
    model.score(train)
    for n_rows in (100_000, 1_000_000, 3_000_000):
        table = make_mixed_table(n_rows, random_state=1)
        tracemalloc.start()
        scores = model.score_samples(table)
        extra = tracemalloc.get_traced_memory()[1] - scores.nbytes
        tracemalloc.stop()
        print(f"scoring {n_rows:,} rows: {extra / 1e6:.1f} MB beyond input and output")
