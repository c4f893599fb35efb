"""What import-linter cannot say about the layout, and where warnings point."""

import ast
import re
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

import skspn

ROOT = Path(skspn.__file__).parent
ESTIMATORS = [
    kind
    for kind in vars(skspn).values()
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]


def test_packages_import_from_each_others_tables_of_contents():
    private = []
    for path in ROOT.rglob("*.py"):
        own = path.relative_to(ROOT).parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("skspn."):
                _, package, *rest = node.module.split(".")
                if package not in (own, "_utils") and any(part[0] == "_" for part in rest):
                    private.append((path.name, node.module))
    assert not private


def test_kernels_keep_to_the_layers():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    depth = {name: i for i, layer in enumerate(layers) for name in layer.split(" | ")}
    upward = [
        (path.name, package)
        for path in ROOT.rglob("*.p[xy][dx]")
        for package in re.findall(r"^from skspn\.(\w+)", path.read_text(), re.MULTILINE)
        if package != (own := path.relative_to(ROOT).parts[0]) and depth[package] <= depth[own]
    ]
    assert not upward


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_has_at_most_two_bases_of_ours(kind):
    assert sum(base.__module__.startswith("skspn") for base in kind.__mro__[1:]) <= 2


@pytest.mark.parametrize(
    "estimator",
    [
        skspn.MSPNDensityEstimator(n_estimators=1),
        skspn.SPNOutlierDetector(),
        make_pipeline(skspn.SPNImputer(), "passthrough"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_warning_points_at_the_callers_line(estimator):
    table = pd.DataFrame({"x": np.arange(40.0), "empty": np.nan})
    with warnings.catch_warnings(record=True, action="always") as caught:
        estimator.fit(table)
    assert {warning.filename for warning in caught} == {__file__}
