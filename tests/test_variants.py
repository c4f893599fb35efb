"""How the kernels are built, chosen and interrupted."""

import ast
import os
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import skspn
from skspn._utils import VARIANT, _runtime, _variants
from skspn.circuit._buffers import recycled_buffers
from skspn.circuit._views import GraphView

ROOT = Path(skspn.__file__).parent
# Between them, these hold each kernel that has variants against something independent.
OF_KERNELS = [
    "test_kernels.py",
    "autoencoding/test_embeddings.py",
    "belief/test_geweke.py",
    "belief/test_predict.py",
    "belief/test_regression.py",
    "circuit/test_forest.py",
    "circuit/test_linear.py",
    "circuit/test_passes.py",
    "learn/test_latent_tree.py",
    "learn/test_smoothing.py",
    "learn/test_splitters.py",
]


def run(*arguments, **environment):
    command, environment = [sys.executable, *arguments], os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "variant", sorted(set(_variants.available_variants()) - {VARIANT, "checked"})
)
def test_each_other_variant_that_runs_here_passes_the_kernels_tests(variant):
    paths = [Path(__file__).parent / name for name in OF_KERNELS]
    found = run("-m", "pytest", "-q", "-p", "no:cacheprovider", *paths, SKSPN_KERNELS=variant)
    assert found.returncode == 0, found.stdout


def test_kernels_come_from_the_chosen_variant():
    suffix = "" if VARIANT == "baseline" else f"_{VARIANT}"
    file = Path(sys.modules["skspn.circuit._upward"].__file__)
    assert file.name.startswith(f"_upward{suffix}.")


@pytest.mark.parametrize(
    ("extensions", "fastest"),
    [
        ({"baseline": ["X86_V2"]}, "baseline"),
        ({"baseline": ["SSE2"], "found": ["AVX", "AVX2"]}, "baseline"),
        ({"baseline": ["SSE2"], "found": ["AVX", "FMA3", "AVX2", "AVX512F"]}, "avx2"),
        ({"baseline": ["SSE2"], "found": ["FMA3", "AVX2", "AVX512_SKX"]}, "avx512"),
        ({"baseline": ["X86_V2", "X86_V3"], "not found": ["X86_V4"]}, "avx2"),
        ({"baseline": ["X86_V2"], "found": ["X86_V3", "X86_V4"]}, "avx512"),
        ({"baseline": ["NEON", "ASIMD"]}, "baseline"),
    ],
)
def test_the_fastest_variant_follows_from_what_numpy_finds(extensions, fastest, monkeypatch):
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": extensions})
    monkeypatch.setattr(Path, "exists", lambda path: True)
    assert _variants.available_variants()[-1] == fastest


def test_an_unknown_variant_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv("SKSPN_KERNELS", "avx3")
    with pytest.raises(ImportError, match=r"SKSPN_KERNELS is 'avx3'.*'baseline'"):
        _variants._chosen_variant()


@pytest.mark.skipif(VARIANT != "checked", reason="other variants would read out of bounds")
def test_the_checked_variant_finds_an_index_out_of_bounds(monkeypatch):
    builder = skspn.CircuitBuilder()
    builder.sum([builder.bernoulli(0, 0.2), builder.bernoulli(0, 0.6)], [0.5, 0.5])
    graph = builder.build().as_graph.graph
    with pytest.raises(IndexError, match="Out of bounds"):
        recycled_buffers(GraphView(graph._replace(children=graph.children + 10)))
    # A helper that may not raise reports it in this way, which fails any other test.
    monkeypatch.setattr(sys, "unraisablehook", (reports := []).append)
    recycled_buffers(GraphView(graph._replace(children=graph.children[:1])))
    assert {report.exc_type for report in reports} == {IndexError}


@pytest.mark.parametrize("stub", sorted(ROOT.rglob("*.pyi")), ids=lambda path: path.stem)
def test_a_stub_names_only_what_its_kernel_has(stub):
    module = import_module(".".join(["skspn", *stub.relative_to(ROOT).with_suffix("").parts]))
    nodes = ast.parse(stub.read_text()).body
    names = [n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)]
    names += [n.target.id for n in nodes if isinstance(n, ast.AnnAssign)]
    assert [name for name in names if not hasattr(module, name)] == []


def test_the_package_states_the_version_that_was_installed():
    assert skspn.__version__ == version("skspn")


def test_importing_loads_nothing_that_only_some_calls_need():
    heavy = ["dask", "matplotlib", "scipy.signal", "sympy", "torch"]
    heavy += [f"sklearn.{name}" for name in ("cluster", "ensemble", "linear_model", "metrics")]
    found = run("-c", f"import sys, skspn; print([m for m in {heavy} if m in sys.modules])")
    assert found.stdout.strip() == "[]", found.stderr


def test_the_package_can_be_imported_afresh():
    script = """
import sys, skspn
for name, module in list(sys.modules.items()):
    if name.partition(".")[0] == "skspn" and getattr(module, "__file__", ".py").endswith(".py"):
        del sys.modules[name]
import skspn
print(skspn.__version__)
"""
    found = run("-c", script)
    assert found.stdout.strip() == skspn.__version__, found.stderr


def wide_and_independent():
    X = np.random.default_rng(0).random((2000, 1500)) < 0.5
    return skspn.SPNDensityEstimator(structure="learnspn", g_threshold=50).fit, X


def long_tree():
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    return skspn.MSPNDensityEstimator(structure="forest", n_estimators=1).fit, X


def rows_that_reach_many_products():
    X = np.random.default_rng(0).normal(size=(4000, 12))
    model = skspn.MSPNDensityEstimator(structure="forest").fit(X)
    return model.score_samples, np.where(np.random.default_rng(1).random(X.shape) < 0.9, np.nan, X)


def long_sweep():
    X = np.random.default_rng(0).normal(size=(200_000, 12))
    return skspn.CIBPBeliefNetwork(n_iter=1, n_chains=1, max_hidden_units=2).fit, X


@pytest.mark.parametrize(
    "case", [wide_and_independent, long_tree, rows_that_reach_many_products, long_sweep]
)
def test_a_long_kernel_returns_to_python_and_passes_on_its_interrupt(case, monkeypatch):
    def ctrl_c():
        raise KeyboardInterrupt

    call, X = case()
    monkeypatch.setattr(_runtime, "checkpoint", ctrl_c)  # only kernels call this one
    with pytest.raises(KeyboardInterrupt):
        call(X)
