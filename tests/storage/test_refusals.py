"""What cannot be saved, files that are damaged, and saves that fail."""

import enum
import json
import os
import pickle
import stat
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skspn
from skspn._utils._pickling import FORMAT_VERSION
from skspn.storage._archive import read_archive, write_archive
from tests.storage.cases import TABLE, answers, tree


class Own(skspn.SPNImputer):
    pass


def halve(X, weights, types, rng):
    return np.arange(len(X)) % 2


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (skspn.SPAEClassifier(LogisticRegression()), "its predictor holds .*LogisticRegression"),
        (skspn.SPNImputer(tree(row_splitter=halve)), "its estimator__row_splitter holds .*halve"),
        (make_pipeline(skspn.SPNImputer()), r"Pipeline cannot be saved.*pipeline\[-1\]"),
        (GridSearchCV(tree(), {}), "GridSearchCV cannot be saved.*best_estimator_"),
        (Own(), "Own cannot be saved.*subclasses"),
    ],
    ids=["predictor", "callable", "pipeline", "search", "subclass"],
)
def test_code_is_refused_by_name(model, message, path):
    with pytest.raises(TypeError, match=f"{message}.*joblib.dump"):
        skspn.save(model, path)
    assert not list(path.parent.iterdir())


def test_labels_of_the_users_own_class_are_refused_by_name(path):
    colours = list(enum.Enum("Colour", "RED BLUE"))
    with pytest.raises(TypeError, match="labels and dtypes holds an instance of Colour"):
        skspn.save(tree().fit(pd.DataFrame({"paint": colours * 9})), path)


def test_swapped_arguments_are_explained(path):
    with pytest.raises(TypeError, match="the model first"):
        skspn.save(path, tree())


def test_a_model_that_would_not_load_is_not_saved(path):
    model = tree().fit(TABLE[["size"]])
    model.n_features_in_ = 2
    with pytest.raises(ValueError, match=r"would not load.*n_features_in_"):
        skspn.save(model, path)
    assert not path.exists()


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(models, path, monkeypatch, error):
    def fail(*args, **kwargs):
        raise error

    skspn.save(models["imputer"], path)
    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(error)):
        skspn.save(models["spn"], path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
def test_saving_over_a_file_keeps_its_links_and_permissions(path):
    link = path.with_name("latest")
    path.touch(0o600)
    link.symlink_to(path)
    skspn.save(tree(), str(link))
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert skspn.load(path).structure == "learnspn"


def test_a_new_file_is_drafted_beside_its_place_with_the_usual_permissions(path, monkeypatch):
    beside = []
    monkeypatch.setattr(
        os, "fsync", lambda _: beside.extend(p.is_file() for p in path.parent.iterdir())
    )
    skspn.save(tree(), path)
    assert beside == [True]
    path.with_name("plain").touch()
    assert path.stat().st_mode == path.with_name("plain").stat().st_mode


@pytest.mark.parametrize(
    ("method", "declared", "message"),
    [
        (zipfile.ZIP_DEFLATED, 70_000_000, "would inflate to 70,000,000 bytes, past the limit"),
        (zipfile.ZIP_DEFLATED, 1000, "corrupt"),
        (zipfile.ZIP_BZIP2, 1000, "packed in another way"),
    ],
)
def test_a_file_that_would_inflate_is_not_unpacked(path, traced, method, declared, message):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("model.json", b" " * 10_000_000)
        archive.getinfo("model.json").file_size = declared

    def load():
        with pytest.raises(ValueError, match=message):
            skspn.load(path)

    assert traced(load)[1] < 2e6


def test_an_array_gets_no_memory_for_a_shape_that_it_lacks(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "skspn", "version": FORMAT_VERSION}))
        with archive.open("0.npy", "w") as member:
            header = {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
            np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match="shorter than its shape"):
        skspn.load(path)


def test_whatever_is_saved_is_within_the_limit(path, monkeypatch):
    monkeypatch.setattr("skspn.storage._archive._FREE_BYTES", 1000)
    labels = ["a" * 500_000, "b" * 500_000]
    skspn.save(tree().fit(pd.DataFrame({"text": labels * 9})), path)
    assert skspn.load(path).distribution("text").index.tolist() == labels


def test_bad_paths(path):
    with pytest.raises(FileNotFoundError, match=r"model\.skspn"):
        skspn.load(path)
    with pytest.raises(FileNotFoundError, match=r"no directory.*model\.skspn"):
        skspn.save(tree(), path / "inner")
    with pytest.raises(ValueError, match="must name a file"):
        skspn.save(tree(), path.parent)


def test_a_truncated_file(models, path):
    skspn.save(models["imputer"], path)
    whole = path.read_bytes()
    for size in 0, 2, 30, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.skspn' is truncated or corrupt"):
            skspn.load(path)


def test_a_flipped_bit_is_refused_unless_it_changes_nothing(models, path):
    skspn.save(models["imputer"], path)
    whole, rng, errors = path.read_bytes(), np.random.default_rng(0), []
    for position in rng.integers(len(whole), size=100):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            skspn.save(skspn.load(path), path)
            assert path.read_bytes() == whole  # the bit was in a date, or the like
        except ValueError as error:
            errors.append(str(error))
    assert len(errors) > 50
    assert [error for error in errors if "corrupt" not in error] == []


def test_files_of_other_kinds(path):
    path.write_bytes(pickle.dumps(tree()))
    with pytest.raises(ValueError, match=r"not written by skspn\.save.*joblib\.load"):
        skspn.load(path)
    with path.open("wb") as file:
        np.savez(file, x=np.ones(2))
    with pytest.raises(ValueError, match=r"not written by skspn\.save"):
        skspn.load(path)


def test_a_newer_file(path):
    write_archive(path, {"format": "skspn", "version": FORMAT_VERSION + 1}, [])
    with pytest.raises(ValueError, match=f"newer skspn, in format {FORMAT_VERSION + 1}"):
        skspn.load(path)


def test_a_newer_file_may_have_other_members(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "skspn", "version": 99}))
        archive.writestr("weights.bin", b"")
    with pytest.raises(ValueError, match="newer skspn, in format 99"):
        skspn.load(path)


def test_a_pickled_array_is_not_unpickled(path):
    skspn.save(tree(), path)
    with zipfile.ZipFile(path, "a") as archive, archive.open("0.npy", "w") as member:
        np.save(member, np.array([None]))
    with pytest.raises(ValueError, match=r"corrupt.*allow_pickle=False"):
        skspn.load(path)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"$": "collections.Counter"}, "not part of the format"),
        ({"$": "constant", "name": "print"}, "constant is not valid"),
        ({"$": "narwhals_dtype", "name": "read_csv", "arguments": []}, "not known"),
        ({"$": "SPNImputer", "colour": 1}, "colour"),
        ({"$": "SPNImputer", "n_features_in_": 1}, "missing or unknown: estimator_"),
        ({"$": "shared", "number": 0}, "shared is not valid"),
        ({"$": ["tuple"]}, "not part of the format"),
        ([1], "no estimator"),
    ],
)
def test_only_known_names_are_built(node, message, path):
    write_archive(path, {"format": "skspn", "version": 1, "model": node, "objects": []}, [])
    with pytest.raises(ValueError, match=f"cannot be loaded.*{message}"):
        skspn.load(path)


def records(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from records(item)


def first(value):
    return lambda array: np.concatenate([[value], array.flat[1:]]).reshape(array.shape)


@pytest.mark.parametrize(
    ("name", "form", "field", "change", "message"),
    [
        ("spn", "graph", "children", first(-1), "children must be in range"),
        ("spn", "graph", "children", lambda a: a + 9, "children must be in range"),
        ("spn", "graph", "children", np.zeros_like, "the root must cover every column"),
        ("spn", "graph", "children", lambda a: a.astype("i4"), "children must be int64"),
        ("spn", "graph", "leaves", np.zeros_like, "each leaf must have one product"),
        ("spn", "graph", "leaves", np.sort, "not (complete|decomposable)"),
        ("spn", "graph", "is_sum", np.logical_not, "each unit must be"),
        ("spn", "graph", "node_start", lambda a: a * 2**40, "node_start must be in range"),
        ("spn", "graph", "child_start", np.flip, "child_start must rise"),
        ("spn", "graph", "weights", lambda a: a[1:], "weights must be float64 of shape"),
        ("spn", "graph", "weights", first(np.nan), "weights must be finite"),
        ("spn", "graph", "weights", lambda a: 2 * a, "weights must sum to one"),
        ("spn", "gaussians", "std", first(0), "std must be positive"),
        ("spn", "gaussians", "column", lambda _: 10**12, "every column must have leaves"),
        ("spn", "activations", "nodes", first(10**6), "nodes must be in range"),
        ("spn", "activations", "scale", lambda a: a[1:], "scale must be float64 of shape"),
        ("mspn", "tables", "mass", lambda a: a[:, 1:], "mass must be float64 of shape"),
        ("mspn", "tables", "mass", first(-1), "mass must be at least 0"),
        ("mspn", "tables", "tilt", first(2), "tilt must be from"),
        ("forest", "forest", "child", np.flip, "one parent"),
        ("forest", "forest", "column", lambda column: column + 6, "column must be in range"),
        ("forest", "forest", "last", lambda last: last + 500, "on the grid"),
        ("forest", "forest", "start", np.flip, "start must rise"),
        ("forest", "forest", "weights", np.sqrt, "sum to one"),
        ("forest", "circuit", "weights", lambda _: [0.5, 0.6], "weights must sum to one"),
        ("forest", "circuit", "components", lambda both: both[1:] * 2, "graphs and a forest"),
        ("mixture", "compact_tables", "levels", lambda a: a[:, 1:], "levels must be uint8"),
        ("mixture", "folds", "scale", first(0), "scale must be positive"),
        ("detector", "reference", "shares", lambda a: a[1:], "shares must be float64 of shape"),
        ("voting", "supervised", "weight", lambda _: 2, "weight must be in range"),
        ("mspn", "interval_set", "lo", np.flip, "sorted and disjoint"),
        ("mspn", "grid", "decay", np.zeros_like, "endless cell must decay"),
        ("mspn", "schema", "columns", lambda columns: columns[::-1], "other grids"),
        ("mspn", "label_column", "others", lambda _: "refused", "grid must cover the labels"),
        ("spae_codes", "codes", "n_codes", first(9), "n_codes must be in range"),
        ("spae_classifier", "set_mixture", "counts", lambda a: a[2:], "counts must be"),
        ("cibp", "network", "biases", lambda a: a[1:], "biases must be float64 of shape"),
        ("cibp", "network", "adjacency", np.ones_like, "edges must lead to lower layers"),
        ("cibp", "chain", "trace", np.transpose, "trace must be float64 of shape"),
        ("cibp", "causes", "units", first(50), "units must be in range"),
        ("cibp_labels", "label_cells", "rank", first(50), "each rank must have a label"),
        ("cibp", "visible_units", "varies", first(False), "whole must be bool of shape"),
    ],
)
def test_arrays_are_checked_before_a_kernel_reads_them(
    models, name, form, field, change, message, path
):
    answers(models[name])
    skspn.save(models[name], path)
    document, arrays = read_archive(path)
    record = next(node for node in records(document) if node.get("$") == form)
    if isinstance(record[field], dict):
        arrays[record[field]["number"]] = change(arrays[record[field]["number"]])
    else:
        record[field] = change(record[field])
    write_archive(path, document, arrays)
    with pytest.raises(ValueError, match=f"cannot be loaded.*{message}"):
        skspn.load(path)


def test_a_generators_position_is_checked(path):
    skspn.save(tree().set_params(random_state=np.random.RandomState(0)), path)
    document, arrays = read_archive(path)
    record = next(node for node in records(document) if node.get("keys") == ["key", "pos"])
    record["values"][1] = 10**6
    write_archive(path, document, arrays)
    with pytest.raises(ValueError, match="pos must be in range"):
        skspn.load(path)
