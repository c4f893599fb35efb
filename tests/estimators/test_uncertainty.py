"""Support, intervals and groups, against counting and against the same questions one by one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import skspn
from skspn.model._uncertainty import wilson
from tests.storage.test_released_files import FOLDER

TABLE = skspn.datasets.make_mixed_table(1000, missing=0, random_state=0)


@pytest.fixture(scope="module")
def model():
    return skspn.MSPNDensityEstimator(n_estimators=4, random_state=0).fit(TABLE)


def test_support_is_about_the_count(model):
    clerks = (TABLE.job == "clerk") & (TABLE.age > 40)
    assert model.support() == pytest.approx(1000)
    assert model.support({"job": "clerk", "age": pd.Interval(40, 200)}) == pytest.approx(
        clerks.sum(), rel=0.15
    )
    assert model.support({"job": "student", "age": pd.Interval(60, 80)}) < 2
    assert model.support({"income": 1000.0}) < 1 < 50 < model.support({"income": 30.0}) < 500
    rows = pd.DataFrame({"job": ["clerk", None], "income": [30.0, 12.0]})
    assert_allclose(
        model.support(rows), [model.support(row.dropna()) for _, row in rows.iterrows()]
    )


def test_rows_without_the_column_give_no_support():
    holed = TABLE.assign(job=TABLE.job.mask(TABLE.index % 2 == 0))
    model = skspn.MSPNDensityEstimator(structure="forest", random_state=0).fit(holed)
    assert_allclose(model.support(by="job"), holed.job.value_counts().sort_index(), rtol=0.12)


def test_the_interval_is_wilsons_away_from_the_ends():
    expected = stats.binomtest(50, 100).proportion_ci(0.9, "wilson")
    assert_allclose(np.ravel(wilson(np.array([0.5]), np.array([100.0]), 0.9)), expected)


def test_few_rows_give_a_wide_interval(model):
    common, rare = (
        model.probability({"owner": True}, {"job": job, "age": pd.Interval(30, 50)}, interval=0.95)
        for job in ("clerk", "retired")
    )
    assert common.low < common.value < common.high < common.low + 0.15
    assert rare.high - rare.low > 0.6
    assert common.value == model.probability(
        {"owner": True}, {"job": "clerk", "age": pd.Interval(30, 50)}
    )


@pytest.mark.parametrize("structure", ["auto", "learnspn"])
def test_intervals_hold_the_populations_values(structure):
    population = skspn.datasets.make_mixed_table(200_000, missing=0, random_state=99)
    groups, held = population.groupby("job"), []
    for seed in range(8):
        rows = skspn.datasets.make_mixed_table(400, missing=0, random_state=seed)
        model = skspn.MSPNDensityEstimator(structure=structure, random_state=0).fit(rows)
        for truth, (_, low, high) in [
            (groups.owner.mean(), model.probability({"owner": True}, by="job", interval=0.95)),
            (groups.income.mean(), model.expectation("income", by="job", interval=0.95)),
            (groups.income.median(), model.quantile("income", 0.5, by="job", interval=0.95)),
        ]:
            held.append(truth.between(low, high))
    # Right intervals would miss more often than this in one run of a hundred.
    assert np.size(held) - np.sum(held) <= stats.binom.ppf(0.99, np.size(held), 0.05)


def test_a_model_that_misses_an_effect_says_so_in_its_intervals(model):
    flat = skspn.MSPNDensityEstimator(structure="learnspn", min_samples_split=5000).fit(TABLE)
    good, bad = (
        own.probability({"owner": True}, {"job": "clerk"}, interval=0.95) for own in (model, flat)
    )
    assert bad.high - bad.low > 3 * (good.high - good.low)


def test_intervals_keep_the_shapes_and_units_of_their_values(model):
    rows = pd.DataFrame({"job": ["clerk", "retired"], "age": [np.nan, 70]})
    value, low, high = model.quantile("age", [0.2, 0.8], rows, interval=0.9)
    assert value.shape == low.shape == high.shape == (2, 2)
    assert (low[0] < high[0]).all()
    assert (low[1] == high[1]).all()
    value, low, high = model.expectation("joined", {"job": "student"}, interval=0.9)
    assert isinstance(low, pd.Timestamp)
    assert low < value < high
    assert 0 <= model.expectation("owner", {"job": "student"}, interval=0.9).low < 0.2
    assert model.quantile("plan", 0.5, {"job": "student"}, interval=0.9) == ("basic",) * 3


@pytest.mark.parametrize("by", ["job", "income", ["plan", "age"], ["owner", "job"], "claims"])
def test_groups_are_the_same_questions_one_by_one(model, by):
    given, names = {"job": ["clerk", "engineer", "student"]}, np.atleast_1d(by).tolist()
    for ask in (
        lambda *args, **kwargs: model.probability(
            {"joined": pd.Interval(pd.Timestamp("2023"), pd.Timestamp("2026"))}, *args, **kwargs
        ),
        lambda *args, **kwargs: model.expectation("age", *args, **kwargs),
        model.support,
    ):
        answers = ask(given, by=by)
        assert answers.index.names == names
        for group, answer in answers.items():
            own = dict(zip(names, group if isinstance(group, tuple) else [group]))
            if own.get("job") == "retired":
                assert not answer > 0
            else:
                assert answer == pytest.approx(ask(given | own))


def test_numbers_are_cut_into_bands_of_like_size(model):
    for column in "income", "joined":
        assert_allclose(model.support(by=column), 200, rtol=0.1)


def test_several_quantiles_or_a_distribution_by_group_give_a_frame(model):
    assert_allclose(
        model.quantile("age", [0.1, 0.9], by="job").loc["clerk"],
        model.quantile("age", [0.1, 0.9], {"job": "clerk"}),
    )
    assert_allclose(
        model.distribution("plan", by="job").loc["clerk"],
        model.distribution("plan", {"job": "clerk"}),
    )


def test_the_distribution_of_several_columns(model):
    given = {"age": pd.Interval(20, 50)}
    joint = model.distribution(["job", "plan", "income"], given)
    assert joint.index.names == ["job", "plan", "income"]
    assert joint.sum() == pytest.approx(1, abs=1e-6)
    band = joint.index.levels[2][1]
    assert joint["clerk", "basic", band] == pytest.approx(
        model.probability({"job": "clerk", "plan": "basic", "income": band}, given)
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"interval": 95}, "interval must be"),
        ({"interval": True}, "interval must be"),
        ({"by": "jbo"}, "Did you mean 'job'"),
        ({"by": []}, "by must name"),
        ({"by": "job", "given": TABLE[["age"]]}, "by needs given"),
    ],
)
def test_bad_arguments_are_named(model, options, words):
    with pytest.raises(ValueError, match=words):
        model.probability({"owner": True}, **options)


def test_more_rows_count_after_partial_fit(model):
    more = pickle.loads(pickle.dumps(model)).partial_fit(
        skspn.datasets.make_mixed_table(3000, missing=0, random_state=1)
    )
    assert more.support() == pytest.approx(4000)
    before, after = (
        own.probability({"owner": True}, {"job": "clerk"}, interval=0.95) for own in (model, more)
    )
    # The model's measured error stays, so four times the rows do not halve the width.
    assert 0.5 < (after.high - after.low) / (before.high - before.low) < 0.9


def test_a_model_without_counts_says_to_refit():
    builder = skspn.CircuitBuilder()
    by_hand = skspn.SPNDensityEstimator.from_circuit(
        builder.build(builder.bernoulli(0, 0.5)), ["member"]
    )
    for old in by_hand, skspn.load(FOLDER / "version_1" / "mspn.skspn"):
        with pytest.raises(ValueError, match="Refit"):
            old.support()
        with pytest.raises(ValueError, match="Refit"):
            old.probability({"member": 1}, interval=0.95)
        assert old.probability({"member": 1}, by="member").tolist() == pytest.approx([0, 1])


def test_the_answers_of_groups_make_one_frame(model):
    given, asked = {"age": pd.Interval(30, 60)}, {"by": ["job", "owner"], "interval": 0.9}
    support = model.support(given, by=asked["by"])
    value, low, high = answer = model.probability({"claims": 0}, given, **asked)
    expected = pd.DataFrame({"value": value, "low": low, "high": high, "support": support})
    assert pickle.loads(pickle.dumps(answer)).to_frame().equals(expected)
    quartiles = model.quantile("income", [0.25, 0.75], given, **asked).to_frame()
    assert quartiles.index.names == ["job", "owner", "q"]
    assert_allclose(
        quartiles.xs(0.75, level="q"), model.quantile("income", 0.75, given, **asked).to_frame()
    )
