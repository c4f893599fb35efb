import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skspn
from skspn import SPAETransformer, SPNDensityEstimator, SPNOutlierDetector
from skspn.plot import (
    FilterDisplay,
    MutualInformationDisplay,
    OutlierExplanationDisplay,
    SyntheticDataDisplay,
)


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_the_information_matrix_without_its_diagonal(model):
    given, names, ax = {"owner": True}, ["plan", "age", "job"], plt.gca()
    whole = MutualInformationDisplay.from_estimator(model, given=given).information
    assert_array_equal(whole, model.mutual_information(given=given))
    display = MutualInformationDisplay.from_estimator(model, columns=names, given=given, ax=ax)
    shown, expected = ax.images[0].get_array(), whole.loc[names, names].to_numpy()
    assert display.ax_ is ax
    assert_array_equal(shown.mask, np.eye(3))
    assert_allclose(shown.data, expected, atol=1e-9)
    assert texts(ax.texts) == [f"{value:.2f}" for value in expected[~shown.mask]]
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == names
    assert ax.get_title() == "given owner = True"


def test_each_row_is_a_point_in_its_labels_colour(model, customers):
    display = SyntheticDataDisplay.from_estimator(
        model, customers, x="age", y="income", hue="job", random_state=3
    )
    jobs = texts(display.axes_[1].get_legend().texts)
    assert jobs == ["clerk", "engineer", "retired", "student", "(missing)"]
    for ax, rows in zip(display.axes_, [customers, model.sample(len(customers), 3)]):
        for points, job in zip(ax.collections, jobs, strict=True):
            own = rows[rows["job"].fillna("(missing)") == job]
            assert_array_equal(points.get_offsets(), own[["age", "income"]].dropna())
    assert display.axes_[0].get_ylim() == display.axes_[1].get_ylim()


def test_labels_are_jittered_about_shared_places(customers):
    real = customers.dropna()
    rich = real[real["plan"] == "premium"]
    display = SyntheticDataDisplay.from_samples(real, rich, x="plan", y="joined", hue="age")
    display.figure_.draw_without_rendering()
    left, right = (ax.collections[0] for ax in display.axes_)
    assert_array_equal(left.get_offsets()[:, 0].round(), real["plan"].cat.codes)
    assert set(right.get_offsets()[:, 0].round()) == {2}
    assert_array_equal(right.get_array(), rich["age"])
    assert left.get_clim() == right.get_clim() == (real["age"].min(), real["age"].max())


def test_a_pipeline_is_sampled_in_the_units_of_its_input():
    iris = load_iris(as_frame=True).data
    pipeline = make_pipeline(StandardScaler(), SPNDensityEstimator(structure="learnspn")).fit(iris)
    display = SyntheticDataDisplay.from_estimator(pipeline, pl.from_pandas(iris), random_state=0)
    points = display.axes_[1].collections[0].get_offsets()
    assert_array_equal(points, skspn.sample(pipeline, 150, 0)[:, :2])
    assert display.axes_[1].get_xlabel() == "sepal length (cm)"


def test_rows_that_cannot_be_compared_are_refused(customers):
    named = customers.assign(job=customers.index.astype(str))
    for message, real, synthetic, options in [
        ("the same columns", customers, customers[["age", "job"]], {}),
        ("no column 'agee'", customers, customers, {"x": "agee"}),
        ("'job' has 500 labels", named, named, {}),
        ("one column", customers[["age"]], customers[["age"]], {}),
    ]:
        with pytest.raises(ValueError, match=message):
            SyntheticDataDisplay.from_samples(real, synthetic, **options)


def test_an_outliers_bars_are_its_distance_from_each_columns_median(model, customers):
    detector = SPNOutlierDetector(FrozenEstimator(model)).fit(customers)
    X = customers.set_axis(customers.index + 1000)
    X.loc[1007, ["age", "income"]] = 200, np.nan
    display = OutlierExplanationDisplay.from_estimator(detector, X)
    cells = detector.explain(X)
    expected = (cells.median() - cells.loc[1007]).dropna().sort_values()
    assert_allclose([bar.get_width() for bar in display.bars_], expected)
    usual = (cells.median() - cells).quantile(0.99)
    assert_allclose(display.ax_.lines[0].get_xdata(), usual[expected.index])
    assert texts(display.ax_.get_yticklabels())[-1] == "age = 200"
    assert display.ax_.get_title() == "row 1007: an outlier"

    alone = OutlierExplanationDisplay.from_estimator(detector, X[7:8], reference=X, max_columns=2)
    assert_allclose([bar.get_width() for bar in alone.bars_], expected[-2:])
    with pytest.raises(ValueError, match="training rows as reference"):
        OutlierExplanationDisplay.from_estimator(detector, X[7:8])
    with pytest.raises(ValueError, match="row must be an integer from 0 to 499"):
        OutlierExplanationDisplay.from_estimator(detector, X, row=1007)


def test_filters_as_images():
    spae = SPAETransformer(random_state=0).fit(load_digits().data[:150, 16:48] > 7)
    names = spae.get_feature_names_out()
    display = FilterDisplay.from_estimator(
        spae, components=[5, names[0], 9], image_shape=(4, 8), n_cols=2
    )
    mosaic = display.im_.get_array().filled(np.nan)
    for frame, k in zip(display.ax_.patches[::2], [5, 0, 9], strict=True):
        left, top = (np.array(frame.get_xy()) + 0.5).astype(int)
        assert_array_equal(mosaic[top : top + 4, left : left + 8].ravel(), spae.filters()[k])
    assert texts(display.ax_.texts) == list(names[[5, 0, 9]])

    sizes = FilterDisplay.from_estimator(spae, image_shape=(4, 8)).filters.count(axis=1)
    assert sizes.is_monotonic_increasing
    assert sizes.iloc[[0, -1]].tolist() == [spae.components_["scope"].map(len).min(), 32]
    for message, options in {
        "make 32 pixels": {"image_shape": (8, 8)},
        "Pass image_shape": {},
        "holds 'sum-1'": {"components": ["sum-1"]},
    }.items():
        with pytest.raises(ValueError, match=message):
            FilterDisplay.from_estimator(spae, **options)


def test_filters_as_a_table(model, customers):
    spae = SPAETransformer(FrozenEstimator(model)).fit(customers)
    display = FilterDisplay.from_estimator(spae)
    shown = spae.filters().loc[texts(display.ax_.get_yticklabels())]
    assert_array_equal(display.im_.get_array().mask, shown.isna())
    jobs = [text.get_text() for text in display.ax_.texts if text.get_position()[0] == 1]
    assert jobs == shown["job"].dropna().tolist()
    with pytest.raises(ValueError, match="'job' holds no numbers"):
        FilterDisplay.from_estimator(spae, image_shape=(1, 7))
