"""The embeddings against a naive max-product on plain node objects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator

from skspn import CircuitBuilder, SPAETransformer, SPNDensityEstimator
from tests.naive import random_model

FAMILIES = ["gaussian", "categorical", "bernoulli", "poisson"]
KINDS = [
    {"embedding": "act"},
    {"embedding": "act", "nodes": "all"},
    {"embedding": "act", "nodes": (1, 4)},
    *(
        {"embedding": "cat", "codes": codes, "encode": encode}
        for codes in ("path", "all")
        for encode in ("ordinal", "onehot")
    ),
]


def spae(model, **options):
    X = np.zeros((1, model.n_features_in_))
    return SPAETransformer(FrozenEstimator(model), **options).fit(X)


def by_name(node):
    return {node.name: node} | {k: v for c in node.children for k, v in by_name(c).items()}


def mode(leaf):
    if not hasattr(leaf.law, "pmf") or leaf.law.__class__.__name__ == "rv_continuous_frozen":
        return leaf.law.mean()
    return leaf.law.pmf(np.arange(30)).argmax()


def best_value(node, x):
    if node.law is not None:
        row = np.where(np.isnan(x), mode(node), x)
        return node.log_value(row[None])[0]
    values = np.array([best_value(child, x) for child in node.children])
    return values.sum() if node.weights is None else (values + np.log(node.weights)).max()


def best_child(node, x):
    return np.argmax([best_value(child, x) for child in node.children] + np.log(node.weights))


def induced_tree(node, x):
    children = node.children if node.weights is None else [node.children[best_child(node, x)]]
    return [node, *(below for child in children for below in induced_tree(child, x))]


def reconstruction(node, x):
    row = np.full(len(x), np.nan)
    for leaf in induced_tree(node, x):
        if leaf.law is not None:
            row[leaf.column] = mode(leaf)
    return row


@pytest.fixture(scope="module", params=range(3))
def case(request):
    model, root = random_model(FAMILIES, request.param)
    X = model.sample(4, random_state=0)
    X[1, 0] = X[2, 1:3] = np.nan
    return model, root, X


def test_activations_are_the_max_product_values(case):
    model, root, X = case
    transformer, nodes = spae(model, embedding="act", nodes="all"), by_name(root)
    table = transformer.components_
    assert sorted(table["node"]) == sorted(nodes)
    assert len(table) == model.circuit_.n_nodes
    assert table["depth"].max() == model.circuit_.depth
    expected = [[best_value(nodes[name], x) for name in table["node"]] for x in X[:3]]
    activations = transformer.transform(X[:3]) * table["scale"].values + table["offset"].values
    assert_allclose(activations, expected, atol=1e-9)


def test_codes_are_the_best_children_on_and_off_the_path(case):
    model, root, X = case
    dense, path = spae(model, embedding="cat", codes="all"), spae(model, embedding="cat")
    sums = [by_name(root)[name] for name in dense.components_["node"]]
    best = np.array([[best_child(node, x) for node in sums] for x in X])
    on_path = [
        np.isin(dense.components_["node"], [n.name for n in induced_tree(root, x)]) for x in X
    ]
    assert_array_equal(dense.transform(X), best)
    assert_array_equal(path.transform(X), np.where(on_path, best, -1))
    onehot = spae(model, embedding="cat", encode="onehot").transform(X).toarray()
    assert_array_equal(onehot, (path.transform(X)[..., None] == np.arange(3)).reshape(len(X), -1))


def test_every_whole_embedding_decodes_to_the_modes_of_the_induced_tree(case):
    model, root, X = case
    expected = [reconstruction(root, x) for x in X]
    for options in KINDS:
        transformer = spae(model, **options)
        assert_allclose(transformer.inverse_transform(transformer.transform(X)), expected)


def test_an_empty_embedding_decodes_to_the_most_probable_explanation(case):
    model, root, _ = case
    expected = reconstruction(root, np.full(4, np.nan))
    for options in [*KINDS, *({"embedding": "act", "nodes": n} for n in ("scope", "sum"))]:
        transformer = spae(model, **options)
        nothing = np.full((1, len(transformer.get_feature_names_out())), np.nan)
        assert_allclose(transformer.inverse_transform(nothing)[0], expected)


def test_filters_are_the_modes_of_the_nodes(case):
    model, root, _ = case
    transformer, nodes = spae(model, embedding="act", nodes="all"), by_name(root)
    table, filters = transformer.components_, transformer.filters()
    assert_allclose(filters, [reconstruction(nodes[n], np.full(4, np.nan)) for n in table["node"]])
    assert [tuple(np.flatnonzero(~np.isnan(row))) for row in filters] == table["scope"].tolist()


def test_a_scope_has_the_mean_activation_of_its_nodes(case):
    model, _, X = case
    each, scopes = (
        spae(model, embedding="act", nodes="all"),
        spae(model, embedding="act", nodes="scope"),
    )
    plain = [
        t.transform(X) * t.components_["scale"].values + t.components_["offset"].values
        for t in (each, scopes)
    ]
    assert scopes.components_["scope"].is_unique
    for k, scope in enumerate(scopes.components_["scope"]):
        members = [own == scope for own in each.components_["scope"]]
        assert_allclose(np.exp(plain[1][:, k]), np.exp(plain[0][:, members]).mean(axis=1))


@pytest.mark.parametrize("options", [{"embedding": "act", "nodes": "all"}, {"embedding": "cat"}])
def test_the_top_is_recovered_from_what_is_known_below(case, options):
    model, _, _ = case
    X, transformer = model.sample(200, random_state=1), spae(model, **options)
    embedded = transformer.transform(X)
    expected = transformer.inverse_transform(embedded)
    hidden = transformer.components_["kind"] != "leaf"
    if options["embedding"] == "act":
        assert_array_equal(
            transformer.inverse_transform(np.where(hidden, np.nan, embedded)), expected
        )
        return
    embedded[:, 0] = -1
    again = transformer.inverse_transform(embedded)
    blind = transformer.inverse_transform(np.full_like(embedded, -1))
    assert (again == expected).mean() > (blind == expected).mean()


def lopsided():
    builder = CircuitBuilder()
    leaves = [builder.categorical(0, p) for p in ([1, 0, 0], [0, 0.6, 0.4], [0, 0.4, 0.6])]
    return SPNDensityEstimator.from_circuit(builder.build(builder.sum(leaves, [0.2, 0.32, 0.48])))


def test_ties_and_zero_probabilities_decode_alike():
    # At x = 1, the second and third child tie: 0.32 * 0.6 == 0.48 * 0.4.
    X = np.array([[0.0], [1], [2]])
    assert_array_equal(spae(lopsided(), embedding="cat").transform(X), [[0], [1], [2]])
    for options in KINDS:
        transformer = spae(lopsided(), **options)
        embedded = transformer.transform(X)
        assert np.isfinite(embedded.sum())
        assert_array_equal(transformer.inverse_transform(embedded), X)


def test_a_known_child_that_explains_its_sum_beats_a_filled_one():
    transformer = spae(lopsided())
    embedded = transformer.transform([[0.0]])
    embedded[:, transformer.components_["node"].isin([1, 2])] = np.nan
    assert_array_equal(transformer.inverse_transform(embedded), [[0]])


def test_noise_is_rounded_and_an_impossible_code_is_named():
    transformer = spae(lopsided(), embedding="cat")
    assert_array_equal(
        transformer.inverse_transform([[0.2], [1.1], [2.7], [-3.5]]).T, [[0, 1, 2, 2]]
    )
    for code in 3, -2, np.inf:
        with pytest.raises(ValueError, match=r"Component 0 \('code3'\)"):
            transformer.inverse_transform([[0], [code]])
    with pytest.raises(ValueError, match="2 components, but the embedding has 1"):
        transformer.inverse_transform([[0, 1]])
