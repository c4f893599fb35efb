"""Forms of a table's model, and of the counts that it keeps of its rows."""

from typing import Any

import numpy as np

from skspn._utils import COUNTS, Weighting
from skspn._utils.codec import Form, attributes
from skspn._utils.loaded import array, indices, instance, optional, positives, reals, require
from skspn.circuit import Circuit, Forest, Histograms
from skspn.columns import Schema
from skspn.learn import N_FOLDS, Folds, Moments, OutlyingRows, PairwiseMarginals, WeightClasses
from skspn.model import TableModel
from skspn.rules import Rules
from skspn.storage._circuits import same_cells
from skspn.storage._rules import check_columns


def _read_model(
    schema: Any,
    circuit: Any,
    n_rows: Any,
    pairs: Any = None,
    rules: Any = None,
    missingness: Any = None,
    folds: Any = None,
    weighting: Any = COUNTS,
    weight_classes: Any = None,
    outlying: Any = None,
    moments: Any = None,
    baseline: Any = None,
) -> TableModel:
    """Refuse a schema whose encoded rows the circuit could not read."""
    columns = instance("schema", schema, Schema).columns
    n_columns = instance("circuit", circuit, Circuit).n_columns
    require(len(columns) == n_columns, "its circuit is about other columns")
    for component in circuit.components:
        for group in component.marginals if isinstance(component, Forest) else component.groups:
            if isinstance(group, Histograms) and (grid := columns[group.column].grid) is not None:
                require(
                    same_cells(grid, group.grid), "its circuit is on other grids than its columns"
                )
    n_cells = sum(len(column.grid or ()) + 1 for column in columns)
    if optional("weight_classes", weight_classes, WeightClasses):
        require(weight_classes.weights.shape[-1] == n_cells, "its classes are about other columns")
    for j, scores in (moments.scores if optional("moments", moments, Moments) else {}).items():
        reals("scores", scores, len(columns[j].grid), None)
    if baseline is not None:
        require(len(baseline := tuple(baseline)) == 2, "baseline must have two arrays")
        for sums, shape in zip(baseline, [(2, n_cells + n_columns), (5, n_columns)]):
            reals("baseline", sums, *shape, least=0)
    inlying = circuit
    if optional("outlying", outlying, OutlyingRows):
        require(outlying.counts.shape[-1] == n_cells, "its outlying rows are about other columns")
        indices("columns", outlying.columns, n_columns, len(outlying.limits))
        inlying = outlying.removed_from(circuit)
    if optional("folds", folds, Folds):
        require(len(folds.centre) == n_columns, "its folds are about other columns")
        has_folds = all(map(_has_folds, inlying.components))
        require(has_folds, "its circuit must have members for every fold")
    for j, bin_of in (pairs.bin_of if optional("pairs", pairs, PairwiseMarginals) else {}).items():
        indices("bin_of", bin_of, len(bin_of), len(columns[j].grid))
    rules = optional("rules", rules, Rules) or Rules()
    missingness = missingness and tuple(missingness)
    check_columns(rules, missingness or (), n_columns)
    counts = instance("weighting", weighting, Weighting), weight_classes, outlying, moments
    return TableModel(
        schema, circuit, float(n_rows), pairs, rules, missingness, folds, *counts, baseline
    )


def _has_folds(component: Any) -> bool:
    if isinstance(component, Forest):
        return component.n_trees >= N_FOLDS
    graph, root = component.graph, len(component.graph.is_sum) - 1
    n_weights = graph.weight_start[-1] - graph.weight_start[root]
    return n_weights == len(graph.children_of(root)) == N_FOLDS


def _read_folds(key: Any, centre: Any, scale: Any) -> Folds:
    require(0 <= instance("key", key, int) < 2**64, "key must have 64 bits")
    return Folds(key, centre, positives("scale", scale, len(reals("centre", centre, None))))


def _read_pairs(bin_of: Any, counts: Any) -> PairwiseMarginals:
    pairs = PairwiseMarginals(instance("bin_of", bin_of, dict), counts)
    reals("counts", counts, pairs.start[-1], pairs.start[-1], least=0)
    return pairs


def _read_moments(scores: Any, products: Any, weights: Any) -> Moments:
    widths = [
        reals("scores", x, None, None).shape[1] for x in instance("scores", scores, dict).values()
    ]
    shape = (1 + sum(widths),) * 2
    return Moments(
        scores, reals("products", products, *shape), reals("weights", weights, *shape, least=0)
    )


def _read_weighting(type: Any, unit: Any) -> Weighting:
    require(type in ("counts", "sampling", "ambiguous") and unit > 0, "it must be a known type")
    return Weighting(type, float(unit))


def _read_weight_classes(weights: Any, squares: Any) -> WeightClasses:
    shape = reals("weights", weights, None, None, least=0).shape
    return WeightClasses(weights, reals("squares", squares, *shape, least=0))


def _read_outlying(columns: Any, limits: Any, signs: Any, counts: Any, alpha: Any) -> OutlyingRows:
    n_kinds = len(reals("limits", limits, None))
    require(np.isin(array("signs", signs, np.int64, n_kinds), (-1, 1)), "signs must be -1 or 1")
    reals("counts", counts, N_FOLDS, 1 + n_kinds, None, least=0)
    return OutlyingRows(columns, limits, signs, counts, float(alpha))


_MODEL = ("schema", "circuit", "n_rows", "pairs", "rules", "missingness", "folds")
_COUNTS = ("weighting", "weight_classes", "outlying", "moments", "baseline")
FORMS = [
    Form("weighting", Weighting, attributes("type", "unit"), _read_weighting),
    Form("weight_classes", WeightClasses, attributes("weights", "squares"), _read_weight_classes),
    Form(
        "outlying_rows",
        OutlyingRows,
        attributes("columns", "limits", "signs", "counts", "alpha"),
        _read_outlying,
    ),
    Form("moments", Moments, attributes("scores", "products", "weights"), _read_moments),
    Form("folds", Folds, attributes("key", "centre", "scale"), _read_folds),
    Form("pairs", PairwiseMarginals, attributes("bin_of", "counts"), _read_pairs),
    Form(
        "table_model",
        TableModel,
        attributes(*_MODEL, *_COUNTS),
        _read_model,
        shared=True,
    ),
]
