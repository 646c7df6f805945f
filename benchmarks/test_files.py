"""Saving, loading and exporting, against the same for scikit-learn's MLP.

Both sides have the same hidden layers and are trained with Adam, so both keep its moments.
"""

import pickle
from functools import cache, partial
from importlib import import_module

import joblib
import numpy as np
import pytest

import fastfc
from benchmarks.harness import Contender
from benchmarks.tables import Table
from fastfc.storage.atomic import replacing

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

VERSUS = {f"vs {rival}": ("fastfc", rival) for rival in ("pickle", "joblib")}
SYNCED = {"vs pickle, synced": ("fastfc", "pickle, synced")}
SAVE = Table("files_save", "Saving over an earlier file", "ms", "call", SYNCED | VERSUS)
LOAD = Table("files_load", "Loading from the page cache", "ms", "call", VERSUS)
EXPORT = Table("files_export", "Export to an ONNX file", "ms", "call")

# Columns of numbers, columns of text, hidden layers, classes and the multi-class way.
CASES = {
    "2-3-2": (2, 0, (3,), 2, "joint"),
    "frame of 20 columns": (12, 8, (128, 64), 5, "joint"),
    "frame of 2,000 columns": (1900, 100, (64,), 2, "joint"),
    "784-128-10": (784, 0, (128,), 10, "joint"),
    "one-vs-one, 45 members": (16, 0, (32,), 10, "one_vs_one"),
    "one-vs-one, 325 members": (16, 0, (32,), 26, "one_vs_one"),
    "12000-300-700": (12_000, 0, (300,), 700, "joint"),
}


@cache
def models(case):
    """Return our model, scikit-learn's pipeline, and a row of their data."""
    from sklearn import compose, multiclass, neural_network, pipeline, preprocessing

    numbers, texts, hidden, classes, way = CASES[case]
    rng, rows = np.random.default_rng(0), max(classes, 260)
    X, y = rng.normal(size=(rows, numbers)), np.arange(rows) % classes
    encoder = preprocessing.StandardScaler()
    if texts:
        X = pd.DataFrame(X).add_prefix("x")
        X = X.join(pd.DataFrame(rng.choice(list("abcdef"), (rows, texts))).add_prefix("c"))
        one_hot = preprocessing.OneHotEncoder(sparse_output=False)
        names = list(X.columns)
        encoder = compose.make_column_transformer(
            (encoder, names[:numbers]), (one_hot, names[numbers:])
        )
    options = {"optimizer": "adam", "learning_rate": 1e-3, "batch_size": 200, "epochs": 1}
    ours = fastfc.train(
        X, y, task="classification", hidden=hidden, multiclass=way, ensemble=1, **options
    )
    mlp = neural_network.MLPClassifier(hidden, max_iter=1)
    mlp = mlp if way == "joint" else multiclass.OneVsOneClassifier(mlp)
    return ours, pipeline.make_pipeline(encoder, mlp).fit(X, y), X[:1]


def dump(model, path, opened=lambda path: open(path, "wb")):  # noqa: SIM115
    with opened(path) as file:
        pickle.dump(model, file, protocol=5)


def unpickle(path):
    with open(path, "rb") as file:
        return pickle.load(file)


def builders(calls):
    return {name: partial(Contender, call) for name, call in calls.items()}


@pytest.mark.parametrize("case", CASES)
def test_save(race, tmp_path, case):
    ours, theirs, _ = models(case)
    calls = {
        "fastfc": lambda: ours.save(tmp_path / "fastfc"),
        "pickle, synced": lambda: dump(theirs, tmp_path / "synced", replacing),
        "pickle": lambda: dump(theirs, tmp_path / "pickle"),
        "joblib": lambda: joblib.dump(theirs, tmp_path / "joblib"),
    }
    race(SAVE, case, builders(calls))


@pytest.mark.parametrize("case", CASES)
def test_load(race, tmp_path, case):
    ours, theirs, _ = models(case)
    ours.save(tmp_path / "fastfc")
    dump(theirs, tmp_path / "pickle")
    joblib.dump(theirs, tmp_path / "joblib")
    readers = {"fastfc": fastfc.load, "pickle": unpickle, "joblib": joblib.load}
    race(LOAD, case, builders({n: partial(read, tmp_path / n) for n, read in readers.items()}))


# The peer takes minutes over 325 members.
@pytest.mark.parametrize("case", [case for case in CASES if "325" not in case])
def test_export(race, tmp_path, case):
    ours, theirs, row = models(case)

    def peer():
        convert = partial(import_module("skl2onnx").to_onnx, options={"zipmap": False})
        return Contender(
            lambda: (tmp_path / "peer").write_bytes(convert(theirs, row).SerializeToString())
        )

    race(
        EXPORT,
        case,
        builders({"fastfc": lambda: ours.to_onnx(tmp_path / "fastfc")}) | {"skl2onnx": peer},
    )
