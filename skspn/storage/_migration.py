"""Everything that reads what an earlier format stored, in files and in pickles.

A file names forms and fields, and is upgraded as JSON before it is read. A pickle names classes
by their modules, so old paths must still resolve, and each object upgrades its own attributes.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import upgrade
from skspn._utils.codec import VALUE_FORMS, Encoder, Fields
from skspn._utils.loaded import require
from skspn.autoencoding import Embedding, LabelModel
from skspn.belief import Encoding
from skspn.circuit import Circuit, Graph, GraphCircuit
from skspn.columns import Clock, NumberColumn, Schema, Writer
from skspn.estimators import (
    CIBPBeliefNetwork,
    DensityEstimator,
    Estimator,
    SPAEClassifier,
    SPAETransformer,
    SPNClassifier,
    SPNImputer,
    SPNOutlierDetector,
    SPNRegressor,
)
from skspn.model import UNCALIBRATED, SupervisedForest, TableModel
from skspn.storage._blends import RICH_FIELDS, Rich
from skspn.storage._kept_rows import cell_test, row_scorer
from skspn.storage._kernel_ridge import EarlierLabelModel

# For each module that an earlier pickle may name, where the things that left it are now.
_MOVED = {
    "skspn.circuit._leaves._table": {"Tables": "skspn.circuit:Histograms"},
    "skspn.circuit._routing": {"Trees": "skspn.circuit:ForestArrays"},
    "skspn.rules._blanks": {"Blanks": "skspn.rules:MissingnessModel"},
    "skspn.rules._tree": {"Tree": "skspn.rules:DecisionTree"},
    "skspn._dependence": {"rdc": "skspn:rdc"},
    "skspn._reconstruction": {"reconstruction_score": "skspn:reconstruction_score"},
    "skspn._sample": {"sample": "skspn:sample"},
    "skspn._search": {"search_space": "skspn:search_space"},
    "skspn.autoencoding._activations": {"_Members": "skspn.autoencoding:Members"},
    "skspn.autoencoding._conditional": {
        "ConditionalCircuit": "skspn.storage._conditional:ConditionalCircuit"
    },
    "skspn.autoencoding._kernel_ridge": {
        name: f"skspn.storage._kernel_ridge:{name}" for name in ("KernelRidge", "Similarity")
    },
    "skspn.autoencoding._predictors": {"Logistic": "skspn.storage._conditional:Logistic"},
    "skspn.autoencoding._rich": {
        name: f"skspn.storage._blends:{name}" for name in ("Blends", "Inputs", "Rich")
    },
    "skspn.autoencoding._values": {"OwnValues": "skspn.storage._blends:OwnValues"},
    "skspn.circuit._region": {"Region": "skspn.circuit:IntervalSet"},
    "skspn.columns._precision": {"Repertoire": "skspn.columns:ObservedValues"},
    "skspn.columns._table": {"write_array": "skspn.columns._table:_write_array"},
    "skspn.estimators._design": {"Design": "skspn.storage._design:Design"},
    "skspn.estimators._kept_rows": {"KeptRows": "skspn.storage._kept_rows:KeptRows"},
    "skspn.learn._pairs": {"Pairs": "skspn.learn:PairwiseMarginals"},
    "skspn.estimators._spae_classifier": {"_split_at_random": "skspn.estimators:split_at_random"},
}
# Fields of a column of numbers and of a table's model.
_RENAMED = {"has_wild_values": "has_outlying_values", "tame": "inlying", "blanks": "missingness"}
_SUPERVISED_WEIGHT = 0.65  # of every predictor in format 2


def keep_old_paths() -> None:
    """Let pickle find each thing where it was. Nothing is imported for it until it is asked."""
    for path, moved in _MOVED.items():
        module = ModuleType(path)  # stands in for one that is gone
        vars(sys.modules.setdefault(path, module))["__getattr__"] = partial(_find, moved)


def _find(moved: dict[str, str], name: str) -> Any:
    if name not in moved:
        raise AttributeError(name)
    return resolve_name(moved[name])


@upgrade.register
def _add_weight_type(owner: Estimator, state: Fields, version: int) -> None:
    state["weight_type"] = "auto"


@upgrade.register
def _upgrade_density(owner: DensityEstimator, state: Fields, version: int) -> None:
    _add_weight_type(owner, state, version)
    if version == 1:
        state |= {"min_samples_leaf": "auto", "rules": "auto"}
        if "circuit_" in state:
            state["_model_"] = TableModel(*map(state.pop, ("_schema_", "circuit_", "_n_rows_")))
            del state["column_types_"]
    if "structures_" in state:
        state["held_out_score_"] = np.nan


@upgrade.register
def _rename_fields(owner: TableModel | None, state: Fields, version: int) -> None:
    state |= {new: state.pop(old) for old, new in _RENAMED.items() if old in state}


@upgrade.register
def _gather_precision(owner: NumberColumn, state: Fields, version: int) -> None:
    _rename_fields(None, state, version)
    if version == 1:
        state["observed_values"] = state.pop("repertoire")
        if "origin" in state:
            state["clock"] = Clock("elapsed", state.pop("origin"), "us")


@upgrade.register
def _unbind_writer(owner: Schema, state: Fields, version: int) -> None:
    if version == 1:
        *library, header = state["write"].args
        library = library or ["pandas" if isinstance(header, pd.Index) else "array"]
        state["write"] = Writer(library[0], header)


@upgrade.register
def _rename_circuit(owner: Embedding, state: Fields, version: int) -> None:
    if version == 1:
        state["source"] = state.pop("circuit")


@upgrade.register
def _recast_blends(owner: Rich, state: Fields, version: int) -> None:
    state |= vars(Rich(*map(state.pop, RICH_FIELDS)))


@upgrade.register
def _upgrade_transformer(owner: SPAETransformer, state: Fields, version: int) -> None:
    _add_weight_type(owner, state, version)
    _name_embedding(state)


@upgrade.register
def _upgrade_classifier(owner: SPAEClassifier, state: Fields, version: int) -> None:
    _add_weight_type(owner, state, version)
    if "classes_" in state:
        state.setdefault("_names_", (None, None))
    if "_design_" in state:
        state["_preprocessor_"] = state.pop("_design_")
    if isinstance(state.get("_circuit_"), LabelModel):
        state["_circuit_"] = EarlierLabelModel(**vars(state["_circuit_"]))


def _name_embedding(parameters: Fields) -> None:
    """Replace "auto" with the embedding that it stood for."""
    if parameters.get("embedding") == "auto":
        asks_for_nodes = parameters.get("nodes") != "inner" or parameters.get("decode") == "nearest"
        parameters["embedding"] = "act" if asks_for_nodes else "rich"


@upgrade.register
def _divide_circuit(owner: Circuit, state: Fields, version: int) -> None:
    graph = GraphCircuit(Graph(**state["graph"]), state["groups"], state["names"])
    components, weights = _components(graph, *state.get("forest", (None, 0.0)))
    state.clear()
    state |= {"components": tuple(components), "weights": np.array(weights)}


@upgrade.register
def _forget_rows(owner: SPNImputer, state: Fields, version: int) -> None:
    _add_weight_type(owner, state, version)
    state.pop("_rows_", None)
    state.setdefault("add_indicator", False)
    if "estimator_" in state:
        state.setdefault("_indicated_", np.empty(0, np.intp))


@upgrade.register
def _learn_from_rows(owner: SPNOutlierDetector, state: Fields, version: int) -> None:
    _add_weight_type(owner, state, version)
    state.pop("_seed_", None)
    state.setdefault("novelty", False)
    if "estimator_" in state:
        state["_test_"] = cell_test(state, state.pop("_rows_", None))
        state["_scorer_"] = row_scorer(state)


@upgrade.register
def _weigh_supervised(owner: SPNClassifier | SPNRegressor, state: Fields, version: int) -> None:
    _add_weight_type(owner, state, version)
    if "estimator_" in state:
        forest = state.pop("_voters_", None)
        state["_supervised_"] = forest and SupervisedForest(forest, _SUPERVISED_WEIGHT)
        state["_indicators_"] = {}
    if "_shares_" in state:
        state["_shares_"] = np.tile(state["_shares_"], (len(UNCALIBRATED), 1))


@upgrade.register
def _upgrade_belief(owner: CIBPBeliefNetwork, state: Fields, version: int) -> None:
    state |= {"n_components": None, "column_types": None, "weight_type": "auto"}
    if "networks_" in state:
        state.setdefault("_checks", ())
        state["_encoding"] = Encoding(**vars(state["_encoding"]))
        state["_chains"] = [replace(chain, state=None) for chain in state["_chains"]]
        owner.__dict__.update(state)
        owner._find_causes(state["network_"])


def _components(graph: Any, forest: Any, forest_weight: float) -> tuple[list[Any], list[float]]:
    """Return what had a weight. A lone forest had a graph too, as a placeholder."""
    if forest is None or forest_weight == 1:
        return [forest or graph], [1.0]
    return [graph, forest], [1 - forest_weight, forest_weight]


def upgrade_document(document: Fields) -> Fields:
    """Return a file's document in today's format."""
    for step in [_from_format_1, _from_format_2][document["version"] - 1 :]:
        document = _rewritten(document, step)
    return document


def _rewritten(node: Any, step: Callable[[Fields], Fields]) -> Any:
    if isinstance(node, list):
        return [_rewritten(item, step) for item in node]
    if isinstance(node, dict):
        return step({key: _rewritten(value, step) for key, value in node.items()})
    return node


def _from_format_2(node: Fields) -> Fields:
    match node.get("$"):
        case "circuit":
            forest = node.pop("forest", None)
            weight = node.pop("forest_weight", 0.0)
            require(isinstance(weight, int | float), "forest_weight must be a number")
            components, weights = _components(node | {"$": "graph"}, forest, weight)
            return {"$": "circuit", "components": components, "weights": weights}
        case "SPNDensityEstimator" | "MSPNDensityEstimator" if "structures_" in node:
            node["held_out_score_"] = Encoder(VALUE_FORMS, {}).encode(np.nan)
        case "SPAETransformer":
            _name_embedding(node)
        case "number_column" | "time_column" | "table_model":
            _rename_fields(None, node, 2)
        case "chain":
            node.pop("state", None)
        case "SPNImputer" if "estimator_" in node:
            node.pop("rows_", None)
        case "SPNOutlierDetector" if "estimator_" in node:
            node["$"] = "detector_with_rows"
        case "SPNClassifier" | "SPNRegressor" if "estimator_" in node:
            forest = node.pop("voters_", None)
            node["supervised_"] = forest and {
                "$": "supervised",
                "forest": forest,
                "weight": _SUPERVISED_WEIGHT,
            }
            node["indicators_"] = Encoder(VALUE_FORMS, {}).encode({})
    return node


def _from_format_1(node: Fields) -> Fields:
    match node.get("$"):
        case "region":
            node["$"] = "interval_set"
        case "repertoire":
            node["$"] = "observed_values"
        case "number_column" | "time_column":
            node["observed_values"] = node.pop("repertoire", None)
            if "origin" in node:
                origin = node.pop("origin")
                node["clock"] = {"$": "clock", "kind": "elapsed", "origin": origin, "tick": "us"}
        case "schema":
            node.setdefault("library", node.pop("table", None))
            for field in node.keys() & {"dtype", "names", "dtypes"}:
                node["header"] = node.pop(field)
        case "SPNDensityEstimator" | "MSPNDensityEstimator" if "circuit_" in node:
            parts = {name: node.pop(f"{name}_", None) for name in ("schema", "circuit", "n_rows")}
            node["model_"] = {"$": "table_model"} | parts
    return node
