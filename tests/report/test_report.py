import numpy as np
import pandas as pd
import polars as pl
import pytest

import skspn

N = 400


def rows(seed, n=N):
    rng = np.random.default_rng(seed)
    net, tip = rng.lognormal(3, 0.6, n).round(2), rng.lognormal(1, 0.6, n).round(2)
    return pd.DataFrame(
        {
            "net": net,
            "tip": tip,
            "total": (net + tip).round(2),
            "day": pd.Categorical(rng.choice(["mon", "tue", "$wed$"], n)),
            "wait": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        }
    )


def shuffled(table):
    rng = np.random.default_rng(0)
    return table.apply(lambda cells: cells.sample(frac=1, random_state=rng).to_numpy())


def line(report, start):
    (found,) = report.summary.index[report.summary.index.str.startswith(start)]
    return report.summary.loc[found]


@pytest.fixture(scope="module")
def report():
    return skspn.synthetic_report(rows(0), shuffled(rows(0)), rows(1))


def test_shuffled_columns_keep_their_shapes_and_nothing_else(report):
    assert np.allclose(report.columns["synthetic"], 0)
    assert report.pairs["synthetic"].idxmax() == ("net", "total")
    assert line(report, "detection")["synthetic"] > 0.85
    assert line(report, "detection")["holdout"] == pytest.approx(0.5, abs=0.07)
    assert line(report, "rows that break").tolist() == pytest.approx([1, 0], abs=0.01)
    (rule,) = report.rules.query("kind == 'sum'").itertuples()
    assert (rule.real, rule.holdout, rule.synthetic < 0.01) == (1, 1, True)


def test_distances_match_their_definitions(report):
    real, other = rows(0), rows(1)
    days = [own["day"].value_counts(normalize=True) for own in (real, other)]
    gap = max(
        abs((real["wait"] <= x).mean() - (other["wait"] <= x).mean())
        for x in [*real["wait"], *other["wait"]]
    )
    assert report.columns.loc["day", "holdout"] == pytest.approx(
        (days[0] - days[1]).abs().sum() / 2
    )
    assert report.columns.loc["wait", "holdout"] == pytest.approx(gap)


def test_nearness_matches_a_search_by_hand():
    real = pd.DataFrame({"x": np.arange(10.0) ** 2, "c": list("ab") * 5})
    report = skspn.synthetic_report(real, real.assign(c="a"))
    # The next row has the other label, and the one after is two ranks of ten away.
    assert np.allclose(report.nearness["real"], 0.2 / 2)
    assert np.allclose(np.sort(report.nearness["synthetic"]), [0] * 5 + [0.1 / 2] * 5)


def test_copies_show_without_held_out_rows():
    report = skspn.synthetic_report(rows(0), pd.concat([rows(0)[:100], rows(1)[:300]]))
    assert list(report.summary) == ["synthetic"]
    assert line(report, "copies").item() == 0.25
    assert line(report, "near").item() == pytest.approx(0.25 + 0.75 * 0.05, abs=0.04)


def test_it_prints_as_a_short_table_with_a_warning(report):
    lines = str(report).splitlines()
    assert len(lines) == len(report.summary) + 2
    assert lines[0].split() == ["synthetic", "holdout", "verdict"]
    assert lines[-1] == "None of this is a privacy guarantee."


def test_another_library_and_order_change_nothing():
    real, other = rows(0, 100), rows(1, 100)
    turned = pl.DataFrame(other[other.columns[::-1]].to_dict("list"))
    one, two = (skspn.synthetic_report(real, own).summary for own in (other, turned))
    assert one.equals(two)


def test_invented_labels_and_real_identifiers_are_counted():
    real = rows(0, 100).assign(mail=[f"{i}@example.org" for i in range(100)])
    other = real.assign(day="never", mail=real["mail"].where(real.index < 30, "made up"))
    report = skspn.synthetic_report(real, other)
    assert report.columns.loc["day"].item() == pytest.approx(1)
    assert line(report, "rows with a real identifier").item() == 0.3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda own: own.drop(columns="tip"), "synthetic must have the columns"),
        (lambda own: own[:3], "synthetic has 3 rows"),
        (lambda own: own.assign(net="much"), "In synthetic: Column 'net'"),
        (lambda own: own.assign(net=np.inf), "In synthetic: Column 'net'"),
    ],
)
def test_bad_rows_are_refused_by_name(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        skspn.synthetic_report(rows(0, 50), change(rows(1, 50)))


def test_the_plot_shows_the_worst_first(report):
    display = report.plot()
    display.figure_.canvas.draw()
    assert display.axes_[1].get_yticklabels()[0].get_text() == "net, total"
    assert len(display.axes_[3].lines) == 3


def test_one_column_of_an_array_has_a_report_and_a_plot():
    x = np.random.default_rng(0).normal(size=(60, 1))
    report = skspn.synthetic_report(x, x + 100)
    assert report.columns.loc[0].item() == 1
    assert report.pairs.empty
    assert report.plot().axes_[2].texts[0].get_text() == "none"


def loans(seed, n=2000, slope=0.2):
    """Return rows in which income has a weak effect on risk, and age a strong one on income."""
    rng = np.random.default_rng(seed)
    age, income, risk = rng.normal(size=(3, n))
    income = 0.6 * age + 0.8 * income
    risk += slope * income
    job = rng.choice(["clerk", "nurse", "<b>driver"], n)
    return pd.DataFrame({"age": age, "income": income, "risk": risk, "job": job})


def verdict(report, start):
    return report.verdicts[line(report, start).name]


@pytest.mark.parametrize("n_synthetic", [100, 500, 4000])
@pytest.mark.parametrize("has_holdout", [True, False])
def test_new_real_rows_pass_every_line_whatever_their_number(n_synthetic, has_holdout):
    holdout = loans(2, 500) if has_holdout else None
    report = skspn.synthetic_report(loans(0, 500), loans(1, n_synthetic), holdout)
    assert set(report.verdicts) == {"ok"}
    assert ("membership AUC (0.5 is ideal)" in report.verdicts) == has_holdout


def test_verdicts_name_the_lines_that_shuffled_columns_fail(report):
    failed = report.verdicts[report.verdicts != "ok"]
    assert {name.split(" (")[0]: word for name, word in failed.items()} == {
        "detection AUC": "too high",
        "rows that break a rule": "too high",
        "share of effects kept": "too low",
        "rare labels and extremes handed out": "too high",
    }


def test_a_shift_of_half_a_deviation_is_too_far():
    report = skspn.synthetic_report(loans(0), loans(1).eval("age = age + 0.5"), loans(2))
    assert verdict(report, "distance of a column") == "too high"


@pytest.mark.parametrize(("factor", "word"), [(0.4, "too low"), (1, "ok"), (1.7, "too high")])
def test_a_scaled_coefficient_shows_in_the_share_of_effects_kept(factor, word):
    report = skspn.synthetic_report(loans(0, 10_000), loans(1, 10_000, 0.2 * factor))
    assert line(report, "share of effects").item() == pytest.approx(factor, abs=0.15)
    assert verdict(report, "share of effects") == word


def test_holes_that_only_the_real_rows_have_do_not_change_the_effects():
    real = loans(0, 8000)
    real.loc[::2, "risk"] = np.nan
    report = skspn.synthetic_report(real, loans(1, 8000))
    assert line(report, "share of effects").item() == pytest.approx(1, abs=0.2)


def test_blurred_copies_of_half_the_rows_tell_those_members():
    real = loans(0, 600)
    blurred = real[:300].assign(risk=real["risk"] + 1e-3)
    report = skspn.synthetic_report(real, blurred, loans(1, 600))
    assert line(report, "copies")["synthetic"] == 0
    assert line(report, "membership").tolist() == pytest.approx([0.75, 0.5], abs=0.03)
    assert verdict(report, "membership") == "too high"


def test_rare_values_are_listed_and_counted():
    real, synthetic = loans(0, 200), loans(1, 200)
    real.loc[0, "job"] = synthetic.loc[[3, 4], "job"] = "bishop"
    synthetic.loc[9, "age"] = real["age"].max()
    report = skspn.synthetic_report(real, synthetic)
    assert report.rare.query("synthetic > 0").to_numpy().tolist() == [
        ["age", pytest.approx(real["age"].max()), 1, 1],
        ["job", "bishop", 1, 2],
    ]
    assert line(report, "rare").item() == 2 / (3 * 4 + 1)
    assert verdict(report, "rare") == "too high"


@pytest.mark.parametrize("has_holdout", [True, False])
def test_a_model_of_the_target_loses_what_the_rows_lost(has_holdout):
    real, holdout = loans(0, slope=2), loans(2, slope=2) if has_holdout else None
    for slope, r2, word in (2, 0.8, "ok"), (0, 0, "too low"):
        report = skspn.synthetic_report(real, loans(1, slope=slope), holdout, target="risk")
        assert line(report, "R² for 'risk' (0.7")["synthetic"] == pytest.approx(r2, abs=0.1)
        assert verdict(report, "R²") == word


def test_a_target_of_labels_is_scored_by_its_auc_even_if_a_generator_drops_one():
    real, holdout, synthetic = (
        table.assign(job=np.where(table["age"] > 0, "<i>old", "young"))
        for table in (loans(seed, 300) for seed in range(3))
    )
    report = skspn.synthetic_report(real, synthetic.assign(job="young"), holdout, "job")
    assert line(report, "AUC for 'job'").tolist() == pytest.approx([0.5, 1], abs=0.02)


@pytest.mark.parametrize(
    ("target", "message"), [("rsik", "target must be one of"), ("risk", "In synthetic: the target")]
)
def test_a_target_that_cannot_be_learned_is_refused(target, message):
    with pytest.raises(ValueError, match=message):
        skspn.synthetic_report(loans(0, 50), loans(1, 50).assign(risk=np.nan), target=target)


def test_a_notebook_shows_a_table_in_which_names_stay_text():
    real, other = (loans(seed, 60).rename(columns={"risk": "<b>"}) for seed in (0, 1))
    html = skspn.synthetic_report(real, other, target="<b>")._repr_html_()
    assert "<th>verdict</th>" in html
    assert "'&lt;b&gt;'" in html
    assert "<b>" not in html


def test_a_line_that_would_pass_anything_says_so():
    real = loans(0, 300)
    assert verdict(skspn.synthetic_report(real, loans(1, 40)), "share of effects") == "too few rows"
