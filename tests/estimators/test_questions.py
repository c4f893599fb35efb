"""Every question, for every kind of leaf, against sums over the scored density."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy.special import entr

from skspn import MSPNDensityEstimator, SPNDensityEstimator
from tests.naive import enumerate_states, fits, random_model

HAND_MADE = {
    "discrete": ["poisson", "categorical", "mixed"],
    "gaussian": ["gaussian", "categorical", "poisson"],
}
LEARNED = {
    "parametric": SPNDensityEstimator(structure="learnspn"),
    **{
        kind: MSPNDensityEstimator(structure="learnspn", leaves=kind)
        for kind in ("histogram", "linear", "isotonic")
    },
}
CONDITIONS = [
    {},
    {1: 2},
    {1: [0, 2], 2: pd.Interval(1, 4)},
    {0: pd.Interval(1, 3, closed="both"), 2: [0, 3]},
]


@cache
def case(name):
    """Return a model of three columns, all its states, their probabilities and volumes."""
    if name in HAND_MADE:
        model, root = random_model(HAND_MADE[name], 3)
        states, p = enumerate_states(HAND_MADE[name], root)
        return model, states, p, p / np.exp(root.log_value(states))
    rng = np.random.default_rng(0)
    group = rng.choice(3, 300, p=[0.5, 0.3, 0.2])
    x = rng.gamma(3 + 3 * group, 0.4) * (rng.random(300) > 0.3)
    X = np.c_[x, group, rng.poisson(1 + 2 * group) * (1 + (group == 2))]
    model = LEARNED[name].set_params(column_types={1: "categorical"}, random_state=0).fit(X)
    edges = model.distribution(0).index.right[:-1]
    edges = np.unique(np.r_[edges, 1, 3, edges[-1] + np.arange(1, 60), -np.arange(60)])
    nodes, weights = np.polynomial.legendre.leggauss(6)
    half = np.diff(edges)[np.diff(edges) > 1e-9, None] / 2
    x = np.r_[0, (edges[:-1][np.diff(edges) > 1e-9, None] + half * (1 + nodes)).ravel()]
    states = np.array(np.meshgrid(x, range(3), range(140), indexing="ij")).reshape(3, -1).T
    volume = np.repeat(np.r_[1, (half * weights).ravel()], 3 * 140)
    return model, states, np.exp(model.score_samples(states)) * volume, volume


def meets(states, condition):
    held = np.ones(len(states), bool)
    for j, wanted in condition.items():
        values, position = np.unique(states[:, j], return_inverse=True)
        wanted = wanted if isinstance(wanted, pd.Interval | list) else [wanted]
        held &= np.array([value in wanted for value in values])[position]
    return held


def marginal(states, p, *columns):
    index = pd.MultiIndex.from_arrays(states[:, columns].T)
    return pd.Series(p / p.sum(), index).groupby(level=list(range(len(columns)))).sum()


@pytest.fixture(params=[*HAND_MADE, *LEARNED])
def name(request):
    return request.param


def test_the_density_integrates_to_one(name):
    assert case(name)[2].sum() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("given", CONDITIONS)
def test_probability_moments_and_distribution(name, given):
    model, states, p, _ = case(name)
    p = p * meets(states, given)
    p /= p.sum()
    for event in [
        *CONDITIONS,
        {0: pd.Interval(-np.inf, 0, "left")},
        {0: pd.Interval(0, 1, "both")},
    ]:
        expected = p[meets(states, event)].sum()
        assert model.probability(event, given) == pytest.approx(expected, abs=1e-6)
    for j, x in enumerate(states.T):
        assert model.expectation(j, given) == pytest.approx(p @ x, abs=1e-6)
        assert model.variance(j, given) == pytest.approx(p @ x**2 - (p @ x) ** 2, abs=1e-5)
    for j in (1, 2):
        found, expected = model.distribution(j, given), marginal(states, p, j)
        assert_allclose(found.reindex(expected.index, fill_value=0), expected, atol=1e-6)
    bins = model.distribution(0, given)
    assert bins.sum() == pytest.approx(1)
    assert bins.max() == pytest.approx(model.probability({0: bins.idxmax()}, given), abs=1e-4)


@pytest.mark.parametrize("given", CONDITIONS)
def test_quantiles_have_their_share_below_them(name, given):
    model = case(name)[0]
    for j in (0, 2):
        for q, x in zip([0.03, 0.5, 0.97], model.quantile(j, [0.03, 0.5, 0.97], given)):
            below, upto = (
                model.probability({j: pd.Interval(-np.inf, x, closed)}, given)
                for closed in ("left", "right")
            )
            assert below - 1e-9 <= q <= upto + 1e-9


@pytest.mark.parametrize("given", CONDITIONS)
def test_entropy_and_mutual_information(name, given):
    model, states, p, volume = case(name)
    p = p * meets(states, given)
    p /= p.sum()
    matrix = model.mutual_information(given=given)
    for a, b in [(0, 1), (0, 2), (1, 2)]:
        h_a, h_b, h_ab = (entr(marginal(states, p, *js)).sum() for js in ([a], [b], [a, b]))
        assert matrix.loc[a, b] == pytest.approx(h_a + h_b - h_ab, abs=1e-4)
        assert model.mutual_information(b, a, given) == pytest.approx(matrix.loc[a, b], abs=1e-4)
    differential = entr(marginal(states, p, 0)).sum() + p[p > 0] @ np.log(volume[p > 0])
    assert model.entropy(0, given) == pytest.approx(differential, abs=1e-4)
    assert model.entropy(2, given) == pytest.approx(entr(marginal(states, p, 2)).sum(), abs=1e-4)


@pytest.mark.parametrize("given", CONDITIONS)
def test_conditional_samples_meet_the_condition_and_follow_the_model(name, given):
    model, states, p, _ = case(name)
    X = model.sample(10_000, 0, given=given, realistic=False)
    assert meets(X, given).all()

    def cell(rows):
        return (np.digitize(rows[:, 0], [0, 1, 3], right=True) * 3 + rows[:, 1]) * 9 + rows[
            :, 2
        ].clip(0, 8)

    expected = np.bincount(cell(states).astype(int), p * meets(states, given), 108)
    assert fits(np.bincount(cell(X).astype(int), minlength=108), expected)


def test_a_table_gets_the_answer_of_each_row(name):
    model = case(name)[0]
    rows = np.array([[np.nan, 1, np.nan], [2, np.nan, 3], [np.nan] * 3, [np.nan, 0, 2], [0, 2, 1]])
    dicts = [{j: x for j, x in enumerate(row) if not np.isnan(x)} for row in rows]
    for ask in [
        lambda given: model.probability({0: pd.Interval(1, 3), 1: [0, 1]}, given),
        lambda given: model.expectation(0, given),
        lambda given: model.expectation(1, given),
        lambda given: model.variance(2, given),
        lambda given: model.quantile(0, [0.2, 0.7], given),
        lambda given: model.distribution(1, given),
        lambda given: model.entropy(0, given),
        lambda given: model.mutual_information(0, 2, given),
    ]:
        assert_allclose(ask(rows), [ask(given) for given in dicts], atol=1e-6)


def test_imputation_is_the_conditional_mean_median_or_mode(name):
    model, given = case(name)[0], {2: 3}
    row = [[np.nan, np.nan, 3]]
    mode = model.distribution(1, given).idxmax()
    assert_allclose(model.impute(row)[0], [model.expectation(0, given), mode, 3])
    assert_allclose(model.impute(row, "median")[0], [model.quantile(0, 0.5, given), mode, 3])


def test_several_real_values_count_with_their_densities():
    model = case("gaussian")[0]
    density = np.exp(model.score_samples([[-1, np.nan, np.nan], [2.5, np.nan, np.nan]]))
    given = {0: [-1, 2.5]}
    assert model.probability({0: 2.5}, given) == pytest.approx(density[1] / density.sum())
    assert model.expectation(0, given) == pytest.approx(density @ [-1, 2.5] / density.sum())
    assert set(model.sample(200, 0, given=given)[:, 0]) == {-1, 2.5}
    assert model.probability({0: 2.5}) == 0


def test_a_condition_however_rare_gets_its_rows(name):
    X = case(name)[0].sample(50, 0, given={0: pd.Interval(5000, 5002), 2: 3000})
    assert ((X[:, 0] > 5000) & (X[:, 0] <= 5002) & (X[:, 2] == 3000)).sum() == 50


def test_sympy_agrees_with_the_passes(name):
    model = case(name)[0]
    density, X = model.to_sympy(), model.sample(6, 1, realistic=False)
    found = [
        float(density.xreplace(dict(zip(sympy.symbols("x:3"), map(sympy.S, row)))))
        for row in X.tolist()
    ]
    assert_allclose(np.log(found), model.score_samples(X), atol=1e-9)


def test_sympy_refuses_a_large_model():
    X = np.random.default_rng(0).normal(size=(3000, 1)) + np.arange(12)
    with pytest.raises(ValueError, match="20,000"):
        MSPNDensityEstimator(structure="learnspn", random_state=0).fit(X).to_sympy()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.probability({"incme": 3}), "no column 'incme'. Did you mean 'income'"),
        (lambda m: m.sample(given={"job": "Studnt"}), "'job' has no label.*mean 'student'"),
        (lambda m: m.probability({"plan": ["plus", "gold"]}), "'plan' has no label 'gold'"),
        (lambda m: m.expectation("age", {"owner": 2}), "'owner' has no label 2"),
        (lambda m: m.expectation("income", {"age": 30.5}), "zero density.*'age'"),
        (lambda m: m.sample(given={"age": pd.Interval(30, 31, "neither")}), "zero density.*'age'"),
        (lambda m: m.entropy("age", {"job": []}), "zero density.*'job'"),
        (lambda m: m.probability({"age": "old"}), "'age' must hold numbers"),
        (lambda m: m.probability({"age": None}), "'age' cannot"),
        (lambda m: m.probability({"job": pd.Interval(0, 1)}), "'job' has labels"),
        (lambda m: m.probability({"joined": 3}), "'joined' must hold datetimes"),
        (lambda m: m.probability({"job": [["student"]]}), "'job' takes values"),
        (lambda m: m.probability({"age": (20, 30)}), "'age' needs a pandas.Interval"),
        (lambda m: m.probability(["age"]), "event must"),
        (lambda m: m.expectation("job"), "'job' holds labels"),
        (lambda m: m.quantile("job", 0.5), "'job' has labels without an order"),
        (lambda m: m.quantile("age", 1.5), "q must"),
        (lambda m: m.sample(0), "n_samples"),
        (lambda m: m.sample(given="student"), "given must"),
        (lambda m: m.sample(3, given=pd.DataFrame({"age": [30, 40]})), "n_samples is 3"),
        (lambda m: m.impute(m.sample(), "mean"), "strategy"),
    ],
)
def test_bad_questions_name_their_cause(table, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table))
