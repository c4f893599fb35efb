"""Forms of the detector, and of what scores its rows and its cells."""

from typing import Any

from skspn._utils.codec import Form, attributes
from skspn._utils.loaded import instance, instances, optional, reals, require
from skspn.estimators import SPNOutlierDetector
from skspn.model import CellTest, PatternQuantiles, Reference, RowScorer, StudentMixture, TableModel
from skspn.storage._estimators import WRAPPER, estimator_form, finish_wrapper

_DETECTOR = WRAPPER | {"offset_": "offset_", "scorer_": "_scorer_", "test_": "_test_"}
_MIXTURE = ("columns", "centre", "scale", "weights", "means", "precision")
_QUANTILES = ("means", "variances", "groups", "coefficients")
_SCORER = ("model", "is_fair", "mixtures", "circuit_weight", "quantiles")


def _read_reference(floor: Any, fits: Any, shares: Any) -> Reference:
    require(len(reals("fits", fits, None)), "it must have a quantile")
    return Reference(float(floor), fits, reals("shares", shares, len(fits), least=0))


def _read_cell_test(model: Any, references: Any) -> CellTest:
    n_columns = instance("model", model, TableModel).circuit.n_columns
    references = instances("references", list(references), Reference)
    require(len(references) == n_columns, "each column needs its reference")
    return CellTest(model, tuple(references))


def _read_scorer(
    model: Any, is_fair: Any, mixtures: Any, circuit_weight: Any, quantiles: Any
) -> RowScorer:
    n_columns = instance("model", model, TableModel).circuit.n_columns
    require(not mixtures or len(mixtures) == len(model.by_fold), "each fold needs its mixtures")
    for of_fold in mixtures:
        for mixture in instances("mixtures", list(of_fold), StudentMixture):
            mixture.check(n_columns)
    if optional("quantiles", quantiles, PatternQuantiles):
        quantiles.check(n_columns)
    require(0 <= circuit_weight <= 1, "circuit_weight must be in range")
    is_fair = instance("is_fair", is_fair, bool)
    return RowScorer(model, is_fair, mixtures, float(circuit_weight), quantiles)


def _finish_detector(model: Any) -> None:
    finish_wrapper(model)
    parts = (
        instance("test_", model._test_, CellTest),
        instance("scorer_", model._scorer_, RowScorer),
    )
    widths = {part.model.circuit.n_columns for part in parts}
    require(widths == {model.n_features_in_}, "test_ and scorer_ must have the model's columns")


DETECTOR = estimator_form("SPNOutlierDetector", SPNOutlierDetector, _DETECTOR, _finish_detector)
FORMS = [
    Form("reference", Reference, attributes("floor", "fits", "shares"), _read_reference),
    Form("cell_test", CellTest, attributes("model", "references"), _read_cell_test),
    Form("student_mixture", StudentMixture, attributes(*_MIXTURE), StudentMixture),
    Form("pattern_quantiles", PatternQuantiles, attributes(*_QUANTILES), PatternQuantiles),
    Form("row_scorer", RowScorer, attributes(*_SCORER), _read_scorer),
    DETECTOR,
]
