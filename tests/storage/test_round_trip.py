"""What is loaded is what was saved, bit for bit."""

import copy
import datetime as dt
import io
import pickle
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from uuid import UUID
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

import skspn
from skspn._utils._pickling import FORMAT_VERSION
from tests.columns.test_tables import COLUMNS, days, make_frame
from tests.storage.cases import KIND, LABELS, NUMBERS, ROWS, TABLE, K, answers, tree

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PUBLIC = [getattr(skspn, name) for name in skspn.__all__]
ESTIMATORS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, pd.DataFrame):
        assert_frame_equal(ours, theirs, check_exact=True, check_column_type=True)
        assert_same(ours.to_numpy(object), theirs.to_numpy(object))
    elif isinstance(ours, pl.DataFrame | pa.Table):
        assert ours.schema == theirs.schema
        assert ours.equals(theirs)
    elif sparse.issparse(ours):
        assert_same(ours.toarray(), theirs.toarray())
    elif isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, np.ndarray) and ours.dtype == theirs.dtype == object:
        assert_same(ours.tolist(), theirs.tolist())
    elif isinstance(ours, np.ndarray):
        assert_array_equal(ours, theirs, strict=True)
    else:
        assert repr(ours) == repr(theirs)


def assert_same_results(model, loaded, X, *methods):
    for method in methods:
        assert_same(getattr(model, method)(X), getattr(loaded, method)(X))
    if hasattr(model, "sample"):
        assert_same(model.sample(20, random_state=1), loaded.sample(20, random_state=1))


def test_every_estimator_keeps_its_results_and_attributes(models, reloaded):
    assert {type(model) for model in models.values()} == set(ESTIMATORS)
    for model in models.values():
        loaded = reloaded(model)
        assert vars(loaded).keys() == vars(model).keys()
        for name in vars(model):
            if not name.startswith("_"):
                assert_same(getattr(model, name), getattr(loaded, name))
        assert_same(answers(model), answers(loaded))
        assert_same_results(model, loaded, None)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_unfitted_estimator_keeps_its_parameters(kind, reloaded):
    loaded = reloaded(kind(random_state=3))
    assert_same(vars(loaded), vars(kind(random_state=3)))
    with pytest.raises(NotFittedError):
        check_is_fitted(loaded)


def test_nested_parameters_keep_their_types(reloaded):
    inner = tree(column_types={("a", 1): "count", 2: "ordinal"}, alpha=np.float32(0.5))
    labels = skspn.SPAETransformer(inner, nodes=(2, np.int16(3)))
    model = skspn.SPAEClassifier(labels=labels, n_jobs=-1)
    assert_same(reloaded(model).get_params(), model.get_params())


@pytest.mark.parametrize(
    "params",
    [
        {"structure": "auto", "n_estimators": 3},
        {"structure": "learnspn", "n_estimators": 2},
        {"structure": "latent_tree"},
    ],
    ids=lambda params: params["structure"],
)
def test_a_density_estimator_answers_and_learns_on_as_before(Density, params, reloaded):
    model = Density(n_latent_states=3, max_iter=2, random_state=0, **params).fit(TABLE)
    loaded = reloaded(model)
    assert_same_results(model, loaded, TABLE, "score_samples", "impute", "transform")
    assert_same(model.mutual_information(), loaded.mutual_information())
    for each in model, loaded:
        each.partial_fit(TABLE[:20]).refine(TABLE)
    assert_same_results(model, reloaded(loaded), TABLE, "score_samples")


@pytest.mark.parametrize("leaves", ["histogram", "linear", "isotonic"])
def test_each_kind_of_histogram(leaves, reloaded):
    model = tree(leaves=leaves).fit(NUMBERS)
    assert_same_results(model, reloaded(model), NUMBERS, "score_samples", "impute")


def test_a_circuit_learned_by_gradient(reloaded):
    pytest.importorskip("torch")
    model = skspn.SPNDensityEstimator(structure="gradient", n_latent_states=2, max_iter=1)
    assert_same_results(model.fit(NUMBERS), reloaded(model), NUMBERS, "score_samples")


@pytest.mark.parametrize("columns", [None, ["n", "x"]])
def test_a_circuit_made_by_hand(columns, reloaded):
    b = skspn.CircuitBuilder()
    shared = b.gaussian(1, 0.5, 2)
    parts = [
        b.product([leaf, shared]) for leaf in (b.poisson(0, 3), b.categorical(0, [0, 0.5, 0.5]))
    ]
    model = skspn.SPNDensityEstimator.from_circuit(b.build(b.sum(parts, [0.4, 0.6])), columns)
    loaded = reloaded(model)
    assert_same_results(model, loaded, model.sample(9, 0), "score_samples", "transform")
    assert_same(model.get_feature_names_out(), loaded.get_feature_names_out())


def test_one_column_needs_no_sum(reloaded):
    model = skspn.SPAETransformer(embedding="cat").fit(NUMBERS[["size"]])
    assert_same_results(model, reloaded(model), NUMBERS[["size"]], "score_samples", "transform")


@pytest.mark.parametrize(
    "params",
    [
        {"embedding": "rich"},
        {"embedding": "rich", "max_features": 2},
        {"embedding": "act", "nodes": "all", "decode": "nearest"},
        {"nodes": "scope", "max_features": 3},
        {"nodes": (2, 3)},
        {"embedding": "cat", "codes": "all"},
        {"embedding": "cat", "encode": "onehot", "max_features": 3},
    ],
    ids=str,
)
def test_each_embedding_of_a_sparse_matrix(params, reloaded):
    X = sparse.csc_array(LABELS)
    model = skspn.SPAETransformer(random_state=0, **params).fit(X)
    # The embedding is that of the fit, whatever the parameters have become.
    loaded = reloaded(model.set_params(embedding="act", nodes="sum", max_features=1))
    assert_same_results(model, loaded, X, "transform")
    assert_same_results(model, loaded, model.transform(X), "inverse_transform")
    assert_same(model.components_, loaded.components_)


@pytest.mark.parametrize(
    ("params", "X", "y"),
    [
        ({"features": "cat"}, TABLE, TABLE["city"].to_numpy()),
        ({"labels": None}, TABLE, pd.DataFrame(LABELS == 1, columns=list("abc"))),
        ({"labels": "act", "features": "act"}, NUMBERS, LABELS),
        ({"labels": None, "decoding": "hard"}, sparse.csr_matrix(LABELS), sparse.csr_array(LABELS)),
        ({}, NUMBERS, np.ones_like(LABELS)),
    ],
    ids=["classes", "plain labels", "act", "sparse", "constant"],
)
def test_each_default_predictor(params, X, y, reloaded):
    model = skspn.SPAEClassifier(n_estimators=1, random_state=0, **params).fit(X, y)
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    assert_same_results(model, reloaded(model), X, *methods)


def test_a_calibrated_regressor_with_privileged_columns(reloaded):
    X, y = np.c_[np.tile(KIND, 2)], np.r_[K % 17, K % 19] / 7
    model = skspn.SPNRegressor(tree()).fit(X, y, privileged=np.tile(K, 2))
    assert_same_results(model, reloaded(model), X, "predict", "predict_interval")


def test_drift_gives_the_same_results(models, reloaded):
    assert_same_results(models["mixture"], reloaded(models["mixture"]), TABLE[:40], "drift")


def test_cell_tests_and_supervised_give_the_same_results(reloaded):
    trees = skspn.MSPNDensityEstimator(structure="forest", n_estimators=2, random_state=0)
    for model, y, methods in (
        (
            skspn.SPNImputer(trees, add_indicator=True, random_state=0),
            None,
            ["transform", "sample_imputations"],
        ),
        (skspn.SPNOutlierDetector(trees, novelty=True), None, ["suspects"]),
        (skspn.SPNClassifier(trees), KIND, ["predict_proba"]),
        (skspn.SPNRegressor(trees), K / 7, ["predict", "predict_interval"]),
    ):
        assert_same_results(model.fit(TABLE, y), reloaded(model), TABLE, *methods)
        assert_same_results(model, pickle.loads(pickle.dumps(model)), TABLE, *methods)


@pytest.mark.parametrize("kind", [skspn.SPNImputer, skspn.SPNOutlierDetector])
def test_no_training_row_is_stored(kind):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    stored = pickle.dumps(kind(random_state=0).fit(X))
    # A column's extremes and the edges of its cells are values of single cells.
    assert np.mean([cell.tobytes() in stored for cell in X[:200, 0]]) < 0.1


@pytest.mark.parametrize("rows", [slice(None), slice(40)], ids=["same rows", "other rows"])
def test_a_loaded_belief_network_continues_its_chains(models, rows, reloaded):
    model = copy.deepcopy(models["cibp"])
    loaded = reloaded(model)
    assert_same_results(model, loaded, NUMBERS[ROWS], "score_samples", "transform")
    assert any(loaded.network_ is network for network in loaded.networks_)
    assert_same(model.fit(NUMBERS[rows]).trace_, loaded.fit(NUMBERS[rows]).trace_)
    assert loaded.n_iter_ == (6 if rows.stop else 12)


def test_a_frozen_model_is_stored_once_and_stays_frozen(models, reloaded):
    loaded = reloaded(models["outlier"])
    assert loaded.estimator.estimator is loaded.estimator_
    assert clone(loaded).fit(TABLE[:9]).estimator_ is loaded.estimator_
    frozen = reloaded(FrozenEstimator(models["spn"]))
    assert isinstance(frozen, FrozenEstimator)
    assert_same_results(models["spn"], frozen, TABLE, "score_samples")


def test_output_and_routing_settings_are_kept(reloaded):
    with config_context(enable_metadata_routing=True):
        model = skspn.SPAETransformer(tree()).set_fit_request(sample_weight="counts")
    loaded = reloaded(model.set_output(transform="polars").fit(NUMBERS))
    assert isinstance(loaded.transform(NUMBERS), pl.DataFrame)
    assert str(loaded.get_metadata_routing()) == str(model.get_metadata_routing())
    assert loaded.get_metadata_routing().fit.requests == {"sample_weight": "counts"}


@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("kind", [np.random.Generator, np.random.RandomState])
def test_a_generator_goes_on_where_it_was(models, kind, bits, reloaded):
    rng = kind(getattr(np.random, bits)(0))
    rng.standard_normal()  # a RandomState now holds a second draw
    model = copy.deepcopy(models["imputer"])
    model.random_state = model.estimator_.random_state = rng
    loaded = reloaded(model)
    assert loaded.random_state is loaded.estimator_.random_state
    assert_same(loaded.random_state.standard_normal(3), rng.standard_normal(3))


@pytest.mark.parametrize("seed", [None, 2**32 - 1, np.uint32(5), np.random], ids=str)
def test_other_seeds(seed, reloaded):
    assert_same(reloaded(skspn.SPNImputer(random_state=seed)).random_state, seed)


def labels(*values):
    return pd.Series([values[i % len(values)] for i in range(40)], dtype=object)


def arrow(type, *values):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(labels(*values).tolist(), type)))


def check_table(X, reloaded, **params):
    imputer = skspn.SPNImputer(tree(min_samples_split=1000, **params)).fit(X)
    again = reloaded(imputer)
    model, loaded = imputer.estimator_, again.estimator_
    assert_same_results(model, loaded, X, "score_samples")
    assert_same(model.column_types_, loaded.column_types_)


def test_every_common_dtype(reloaded):
    check_table(make_frame(list(COLUMNS), 40, 0), reloaded)


@pytest.mark.filterwarnings("ignore:Column '(empty|moments)'")
def test_rarer_dtypes_and_labels(reloaded):
    berlin, k = ZoneInfo("Europe/Berlin"), K[:40] % 3
    twice = dt.datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=berlin)  # the clocks went back
    columns = {
        "text": labels("", "nan", "a\x00", '{"$": "array"}'),
        "anything": labels(b"\xff", 2**70, -np.inf, Fraction(1, 3), Decimal("1.10"), UUID(int=7)),
        "nested": labels((1, ("a", None)), frozenset(["\ud800"]), np.int8(9), np.str_("b"), 1j),
        "moments": labels("x", twice, dt.datetime(1, 1, 1), dt.date.max, dt.timedelta(-1, 2, 3)),
        "stamps": labels("x", pd.Timestamp(1, tz=berlin), pd.Timedelta(1), np.datetime64(1, "D")),
        "clock": labels(dt.time(9, 30), dt.time(17, 0, 0, 1)),
        "period": pd.Series(pd.period_range("2020Q1", periods=3, freq="Q-MAR")[k]),
        "interval": pd.Series(pd.interval_range(pd.Timestamp("2020"), periods=3)[k]),
        "sparse": pd.Series(k * 1.5, dtype=pd.SparseDtype(float, 0.0)),
        "python text": labels("a", "b").astype("string[python]"),
        "arrow text": labels("a", "b").astype("string[pyarrow]"),
        "zoned category": days(k).dt.tz_localize(berlin).astype("category"),
        "nullable category": pd.Series(k, dtype="UInt8").astype("category"),
        "utc": days(k).dt.tz_localize("UTC"),
        "offset": days(k).dt.tz_localize("+05:30"),
        "arrow zoned": days(k)
        .dt.tz_localize(berlin)
        .astype("timestamp[us, tz=Europe/Berlin][pyarrow]"),
        "arrow decimal": arrow(pa.decimal128(9, 2), Decimal(1), Decimal(3)),
        "arrow clock": arrow(pa.time64("us"), dt.time(1), dt.time(2)),
        "arrow bytes": arrow(pa.binary(1), b"a", b"b"),
        "arrow codes": arrow(pa.dictionary(pa.int8(), pa.string()), "a", "b"),
        "empty": labels(None),
    }
    if not pd.__version__.startswith("2."):  # which cannot read the zones of dateutil 4
        columns["dateutil"] = days(k).dt.tz_localize("dateutil/Asia/Tokyo")
    check_table(pd.DataFrame(columns), reloaded)


@pytest.mark.parametrize(
    "names",
    [
        pd.RangeIndex(4, 0, -2, name="k"),
        pd.Index([1.5, -1]),
        pd.Index([(1, 2), None], tupleize_cols=False),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["x", None]),
        pd.CategoricalIndex(["b", "a"], ["a", "b", "c"]),
        pd.to_datetime(["2020-01-01", "2021-03-04"], utc=True),
    ],
    ids=lambda names: type(names).__name__,
)
def test_column_names_that_are_not_text(names, reloaded):
    check_table(NUMBERS[["size", "visits"]].set_axis(names, axis=1), reloaded)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32", "U3", "S3", "object", "M8[D]"])
def test_arrays_keep_their_dtype(dtype, reloaded):
    check_table(
        LABELS.astype(dtype), reloaded, column_types="categorical" if dtype[0] in "US" else None
    )


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.clone, pl.DataFrame.to_arrow], ids=["polars", "arrow"]
)
def test_other_frames(convert, reloaded):
    moment = dt.datetime(2020, 1, 1)
    columns = {
        "enum": (["a", "b", None], pl.Enum(["b", "a", "c"])),
        "category": (["a", "b", None], pl.Categorical),
        "text": (["a", "b", None], pl.String),
        "single": ([1.5, None, 2.25], pl.Float32),
        "byte": ([None, 1, 5], pl.UInt8),
        "flag": ([True, False, None], pl.Boolean),
        "decimal": ([Decimal("1.5"), Decimal(2), Decimal(3)], pl.Decimal(9, 2)),
        "zoned": ([moment, moment.replace(2021), None], pl.Datetime("ms", "Asia/Tokyo")),
        "date": ([dt.date(2020, 1, 1), dt.date(2020, 2, 1), None], pl.Date),
        "clock": ([dt.time(1), dt.time(2), None], pl.Time),
        "wait": ([dt.timedelta(1), dt.timedelta(2), None], pl.Duration("ms")),
        "bytes": ([b"a", b"b", None], pl.Binary),
    }
    X = pl.DataFrame([pl.Series(name, cells * 9, type) for name, (cells, type) in columns.items()])
    check_table(convert(X), reloaded)


def test_pickles_carry_the_version_and_newer_ones_are_refused(models, path):
    for model in models.values():
        joblib.dump(model, path)
        for loaded in pickle.loads(pickle.dumps(model)), joblib.load(path):
            assert vars(loaded).keys() == vars(model).keys()
            assert_same(answers(model), answers(loaded))
        state = model.__getstate__()
        assert state["_skspn_format"] == FORMAT_VERSION
        with pytest.raises(ValueError, match=f"{type(model).__name__} was stored by a newer skspn"):
            clone(model).__setstate__(state | {"_skspn_format": FORMAT_VERSION + 1})


class Interrupted(pickle.Pickler):
    """Pickles as if another thread's query added to the caches at the worst moments."""

    def __init__(self, file):
        super().__init__(file)
        self.lazy = []

    def reducer_override(self, part):
        for earlier in self.lazy:
            vars(earlier).setdefault("_just_cached")
        members = (m for base in type(part).__mro__ for m in vars(base).values())
        if any(isinstance(member, cached_property) for member in members):
            self.lazy.append(part)
        return NotImplemented


def test_a_model_can_be_pickled_while_it_is_queried(models):
    for model in copy.deepcopy(models).values():
        Interrupted(file := io.BytesIO()).dump(model)
        assert_same(answers(model), answers(pickle.loads(file.getvalue())))


def test_a_memory_mapped_model_gives_the_same_file(models, path, tmp_path):
    joblib.dump(models["regressor"], tmp_path / "pickle")
    skspn.save(models["regressor"], path)
    skspn.save(joblib.load(tmp_path / "pickle", mmap_mode="r"), tmp_path / "mapped")
    assert (tmp_path / "mapped").read_bytes() == path.read_bytes()
