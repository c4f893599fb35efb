"""Build and install checkouts, each in a new environment, and time their first results."""

import os
import subprocess
import tempfile
import venv
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import timed

from skspn.datasets import make_mixed_table

READ = "import pandas as pd; table = pd.read_csv('table.csv', parse_dates=['joined'])\n"
SCRIPTS = {
    "forest": """
from sklearn.ensemble import RandomForestRegressor
coded = table.apply(lambda x: x if x.dtype.kind in "fi" else pd.factorize(x)[0]).fillna(0)
RandomForestRegressor(max_features="sqrt", random_state=0).fit(coded.iloc[:, 1:], coded["age"])
""",
    "model": """
import skspn
model = skspn.MSPNDensityEstimator(random_state=0).fit(table)
model.probability({"job": "engineer"}, given={"age": pd.Interval(40, 50)})
model.sample(100), model.impute(table[:100])
""",
    "belief network": """
import skspn
skspn.CIBPBeliefNetwork(random_state=0).fit(skspn.datasets.make_ring(500, random_state=0))
""",
    "import": "import skspn",
}


def megabytes(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return sum(path.stat().st_size for path in files) / 1e6


def measure(checkout, folder):
    def run(*arguments):
        command = [folder / "venv" / "bin" / "python", *arguments]
        return timed(subprocess.run, command, cwd=folder, env=environment, check=True)[1]

    environment = {name: value for name, value in os.environ.items() if "PYTHON" not in name}
    make_mixed_table(2000, random_state=0).to_csv(folder / "table.csv", index=False)
    venv.create(folder / "venv", with_pip=True)
    subprocess.run(["git", "clone", "--quiet", checkout, folder / "source"], check=True)
    pip = "-m", "pip", "--quiet", "--disable-pip-version-check"
    run(*pip, "install", "pandas", "scikit-learn")
    before = megabytes(folder / "venv")
    yield "building a wheel, s", run(*pip, "wheel", "--no-deps", "./source")
    run(*pip, "install", *folder.glob("*.whl"))
    yield "installed, MB", megabytes(folder / "venv") - before
    run("-c", READ + SCRIPTS["forest"])  # so that the disk's cache has both sides' libraries
    for name, script in SCRIPTS.items():
        seconds = [run("-c", READ + script) for _ in range(4)]
        yield f"{name}, first process, s", seconds[0]
        yield f"{name}, later processes, s", np.median(seconds[1:])


if __name__ == "__main__":
    options = ArgumentParser(description=__doc__)
    options.add_argument("--beside", type=Path, nargs="+", default=[], help="other git checkouts")
    found = {}
    for checkout in [Path(__file__).resolve().parents[1], *options.parse_args().beside]:
        with tempfile.TemporaryDirectory() as folder:
            found[checkout.name] = dict(measure(checkout.resolve(), Path(folder)))
    print(pd.DataFrame(found).round(2).to_string())
