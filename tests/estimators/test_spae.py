import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skspn import MSPNDensityEstimator, SPAETransformer, reconstruction_score, search_space
from skspn.datasets import make_mixed_table

BITS = (load_digits().data[:400, 16:40] > 7).astype(np.int8)
OPTIONS = [
    {"embedding": "rich"},
    {"embedding": "rich", "nodes": "scope"},
    {"embedding": "act"},
    *({"embedding": embedding, "decode": "mean"} for embedding in ("rich", "act", "cat")),
    *({"embedding": "act", "nodes": nodes} for nodes in ("sum", "product", "all", "scope", (2, 3))),
    {"embedding": "cat"},
    {"embedding": "cat", "codes": "all"},
    {"embedding": "cat", "encode": "onehot"},
]


@pytest.fixture(scope="module")
def mixture():
    table = make_mixed_table(400, random_state=0)
    return FrozenEstimator(MSPNDensityEstimator(random_state=0).fit(table))


def dense(embedded):
    return embedded.toarray() if sparse.issparse(embedded) else embedded


@pytest.mark.parametrize("max_features", [None, 1, 7])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_noisy_and_partial_embeddings_decode_to_valid_rows(mixture, table, options, max_features):
    spae = SPAETransformer(mixture, max_features=max_features, **options).fit(table)
    embedded, rng = dense(spae.transform(table[:20])), np.random.default_rng(0)
    width, names = embedded.shape[1], spae.get_feature_names_out()
    assert width == (max_features or width) == len(set(names)) == len(spae.filters())
    assert spae.components_.index.tolist() == names.tolist()
    embedded = embedded + rng.normal(size=embedded.shape)
    decoded = spae.inverse_transform(np.where(rng.random(embedded.shape) < 0.3, np.nan, embedded))
    assert decoded.dtypes.equals(table.dtypes)
    assert decoded.notna().all(axis=None)
    assert np.isfinite(spae.score_samples(decoded)).all()


def test_both_embeddings_of_a_mixture_decode_alike(mixture, table):
    act, cat = (SPAETransformer(mixture, embedding=e).fit(table) for e in ("act", "cat"))
    decoded = act.inverse_transform(act.transform(table))
    pd.testing.assert_frame_equal(decoded, cat.inverse_transform(cat.transform(table)))
    assert_array_equal(act.transform(table[7:8]), act.transform(table)[7:8])
    assert_array_equal(pickle.loads(pickle.dumps(act)).transform(table), act.transform(table))


def test_what_max_features_drops_is_decoded_as_missing():
    whole = (
        SPAETransformer(embedding="act", random_state=0).set_output(transform="pandas").fit(BITS)
    )
    part = clone(whole).set_params(max_features=9).fit(BITS)
    kept = whole.transform(BITS)[part.get_feature_names_out()]
    masked = kept.reindex(columns=whole.get_feature_names_out())
    offset, scale = part.components_[["offset", "scale"]].to_numpy().T
    own = whole.components_.loc[kept.columns]
    assert_allclose(part.transform(BITS) * scale + offset, kept * own["scale"] + own["offset"])
    assert_array_equal(
        part.inverse_transform(part.transform(BITS)), whole.inverse_transform(masked)
    )
    assert reconstruction_score(part, BITS) < reconstruction_score(whole, BITS)


def test_the_leaves_activations_give_the_labels_back():
    spae = SPAETransformer(embedding="act", nodes="all", decode="nearest", random_state=0).fit(BITS)
    assert (spae.inverse_transform(spae.transform(BITS)) == BITS).mean() > 0.98


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_factorised_model_still_has_a_component(options):
    X = np.array([[0, 1, 1], [0, 0, 1], [0, 1, 0]])
    spae = SPAETransformer(**options).fit(X)
    assert spae.transform(X).shape[1] == len(spae.filters()) >= 1
    expected = X if options.get("embedding") == "rich" else [[0, 1, 1]] * 3
    assert_array_equal(spae.inverse_transform(spae.transform(X)), expected)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("embedding", ["rich", "act"])
def test_embeddings_suit_a_default_logistic_regression(embedding):
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    pipeline = make_pipeline(
        SPAETransformer(embedding=embedding, random_state=0), LogisticRegression()
    )
    assert pipeline.fit(X, y).score(X_test, y_test) > 0.94


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_sparse_rows_give_the_same_and_come_back_sparse(kind):
    plain, spae = (SPAETransformer(random_state=0).fit(X) for X in (BITS, kind(BITS)))
    assert_array_equal(spae.transform(kind(BITS)), plain.transform(BITS))
    assert spae.score(kind(BITS)) == plain.estimator_.score(BITS)
    decoded = spae.inverse_transform(spae.transform(BITS))
    assert type(decoded) is type(spae.sample(3)) is kind
    assert decoded.dtype == BITS.dtype
    assert_array_equal(decoded.toarray(), plain.inverse_transform(plain.transform(BITS)))


def test_one_hot_codes_are_sparse_unless_a_frame_is_asked_for(table):
    table, spae = table.set_axis(table.index + 5), SPAETransformer(embedding="cat", encode="onehot")
    expected = spae.set_params(random_state=0).fit_transform(table).toarray()
    with config_context(transform_output="pandas"):
        assert_array_equal(spae.transform(table), expected)
    frame = clone(clone(spae).set_output(transform="pandas")).fit_transform(table)
    assert_array_equal(frame, expected)
    assert spae.inverse_transform(frame).index.equals(table.index)
    with pytest.raises(ValueError, match="get_feature_names_out"):
        spae.inverse_transform(frame.iloc[:, ::-1])


def test_a_polars_frame_comes_back(table):
    frame = pl.from_pandas(table)
    spae = SPAETransformer(random_state=0).fit(frame)
    assert spae.inverse_transform(spae.transform(frame)).schema == frame.schema


def test_an_output_past_the_limit_is_refused(mixture, table):
    spae = SPAETransformer(mixture, embedding="act").fit(table)
    many = table.iloc[np.zeros(500_000_000 // spae.transform(table[:1]).size + 1, int)]
    with pytest.raises(ValueError, match="max_features"):
        spae.transform(many)


def test_a_density_estimator_embeds_by_a_thousand_nodes():
    model = MSPNDensityEstimator(structure="latent_tree", n_latent_states=32, max_iter=1).fit(BITS)
    act = SPAETransformer(FrozenEstimator(model), embedding="act", max_features=1000).fit(BITS)
    assert act.transform(BITS).shape[1] == 1000
    assert_array_equal(model.transform(BITS), act.transform(BITS))


@pytest.mark.parametrize(
    "bad",
    [{"embedding": "auto"}, {"nodes": (3, 2)}, {"nodes": 3}, {"codes": 1}, {"max_features": 0}],
    ids=str,
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must"):
        SPAETransformer(**bad).fit(BITS)


def test_the_reconstruction_score_is_gowers_similarity():
    X = pd.DataFrame({"x": [0.0, 4, np.nan, 10], "label": ["a", "b", "b", None]})
    decoded = pd.DataFrame({"x": [1.0, 4, 3, 50], "label": ["a", "new", "b", "a"]})
    fixed = FunctionTransformer(inverse_func=lambda _: decoded, check_inverse=False)
    assert reconstruction_score(fixed, X) == pytest.approx((0.9 + 1 + 0 + 1 + 0 + 1) / 6)


def test_the_search_space_feeds_a_search_by_reconstruction():
    spae = SPAETransformer(random_state=0)
    space = {name: values[:2] for name, values in search_space(spae).items()}
    search = GridSearchCV(spae, space, scoring=reconstruction_score, cv=2, error_score="raise")
    assert search.fit(load_iris().data[np.arange(150) * 7 % 150]).best_score_ > 0.88


def test_numbered_columns_in_another_order_are_refused():
    frame = pd.DataFrame(BITS[:, :5])
    with pytest.raises(ValueError, match="order"):
        SPAETransformer().fit(frame).transform(frame.iloc[:, ::-1])


def test_an_update_renews_the_embedding(Density):
    model = Density(structure="learnspn", random_state=0).fit(BITS[:200])
    before, after = model.transform(BITS), model.partial_fit(BITS[200:]).transform(BITS)
    assert not np.allclose(before, after)
    act = SPAETransformer(FrozenEstimator(model), embedding="act", max_features=1000)
    assert_array_equal(after, act.fit_transform(BITS))
