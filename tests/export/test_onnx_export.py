import datetime
import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from file_samples import RECIPES, TARGETS, bands, outputs, table, trained

import fastfc
from fastfc.engine.options import ACTIVATIONS
from fastfc.losses import LOSSES

DTYPES = ["float64", "float32"]


@pytest.fixture
def serve(tmp_path):
    def open_session(model):
        path = tmp_path / "model.onnx"
        fastfc.io.to_onnx(model, path)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    return open_session


def feeds(session, X):
    if not isinstance(X, pd.DataFrame):
        return {"X": X.astype(np.float64)}
    result = {}
    for port, (_, column) in zip(session.get_inputs(), X.items(), strict=True):
        if port.type == "tensor(string)":
            result[port.name] = np.array(["" if pd.isna(v) else str(v) for v in column], object)
        elif column.dtype.kind == "M":
            result[port.name] = (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            result[port.name] = column.to_numpy(np.float64)
    return result


def assert_agrees(session, model, X):
    served, expected = session.run(None, feeds(session, X)), outputs(model, X)
    assert (served[-1].shape, served[-1].dtype) == (expected.shape, expected.dtype)
    tolerance = 1e-10 if model.networks[0].dtype == np.float64 else 1e-5
    if model.task == "regression":
        scale = model.target.scale
        np.testing.assert_allclose(served[0] / scale, expected / scale, tolerance, tolerance)
    else:
        np.testing.assert_allclose(served[1], expected, rtol=0, atol=tolerance)
        assert served[0].tolist() == model.predict(X).tolist()


def new_rows():
    """Rows with an unseen level, and with gaps where training had none."""
    X, _ = table(200, seed=1)
    X.loc[:20, "town"] = "Lima"
    X.loc[10:30, ["offset", "constant"]] = np.nan
    return X


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_agrees_on_new_rows(serve, name, dtype):
    model, _, _ = trained(name, dtype=dtype)
    session = serve(model)
    assert_agrees(session, model, new_rows())
    assert_agrees(session, model, new_rows()[:1])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_agrees_on_wild_values(serve, activation, dtype):
    model, X, _ = trained("softmax", 1000, activation=activation, dtype=dtype)
    encoding = model.encoding
    assert min(map(len, [encoding.bins.column, encoding.flags.column])) > 0
    X.loc[:3, "size"] = [1e6, -1e6, 1e308, -1e308]
    assert_agrees(serve(model), model, X)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["binary", "softmax", "one vs rest", "one vs one"])
@pytest.mark.parametrize("bias", [-1000, -25, 1000])
def test_extreme_scores_agree(serve, name, dtype, bias):
    model, X, _ = trained(name, dtype=dtype, output="sigmoid", hidden=(), epochs=1)
    for network in model.networks:
        weights, biases = network.get_parameters()
        network.set_parameters(weights, [biases[0] + bias])
    assert_agrees(serve(model), model, X)


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize(("size", "offset"), [(1, 1.7e9), (1e-60, 1e-59), (1e290, 1e300), (1, 0)])
def test_an_array_is_one_input_at_any_scale(serve, columns, size, offset):
    numbers = np.random.default_rng(0).normal(size=(200, columns))
    X, y = offset + size * numbers, offset + size * numbers.sum(axis=1)
    model = fastfc.train(X, y, task="regression", hidden=4, epochs=2, dtype="float32")
    session = serve(model)
    assert [(port.name, port.shape) for port in session.get_inputs()] == [("X", ["rows", columns])]
    assert_agrees(session, model, X)


def test_a_model_of_sparse_rows_takes_them_dense(serve):
    X = scipy.sparse.random_array((200, 30), density=0.2, rng=0).tocsr()
    model = fastfc.train(X, bands(X.sum(axis=1), 3), hidden=4, epochs=2)
    dense = X.toarray()
    dense[0, :3] = np.nan, 1e9, -1e9
    assert_agrees(serve(model), model, dense)


def test_columns_without_names_are_numbered(serve):
    X, signal = table()
    X = X[["size", "town"]]
    model = fastfc.train(X.to_numpy(object), signal, hidden=4, epochs=2)
    session = serve(model)
    assert [port.name for port in session.get_inputs()] == ["x0", "x1"]
    assert_agrees(session, model, X)


def test_categories_alone_and_a_column_that_has_no_level(serve):
    X, signal = table()
    X = X.assign(key=[f"id{i}" for i in range(len(X))])[["key", "town", "floor"]]
    model = fastfc.train(X, signal, hidden=4, epochs=2)
    assert model.encoding.levels[0] == []
    assert_agrees(serve(model), model, X)


def test_objects_can_be_fed_as_they_are(serve):
    model, X, _ = trained("softmax")
    session = serve(model)
    raw = {"town": X["town"].to_numpy(object, na_value=None)}
    raw["floor"] = X["floor"].astype(float).to_numpy(object)  # -1.0, 2.0 and NaN
    served = session.run(["probabilities"], feeds(session, X) | raw)[0]
    np.testing.assert_allclose(served, model.predict_proba(X), atol=1e-10)


def test_a_missing_date_may_be_cast_by_numpy(serve):
    days = np.array([*range(19_000, 19_040), *["NaT"] * 10], "datetime64[D]")
    X = pd.DataFrame({"day": days})
    model = fastfc.train(X, np.arange(50) // 20, hidden=4, epochs=2)
    seconds = days.astype("datetime64[s]").astype(np.float64)
    served = serve(model).run(["probabilities"], {"day": seconds})[0]
    np.testing.assert_allclose(served, model.predict_proba(X), rtol=0, atol=1e-10)


def test_columns_keep_their_names_whatever_they_are(serve):
    X, signal = table()
    X.columns = ["label", "constant_0", "größe (m²)", "", "Unsqueeze_1", "rows", "probabilities"]
    model = fastfc.train(X, signal > 0, hidden=4, epochs=2)
    session = serve(model)
    assert [port.name for port in session.get_inputs()] == [name or "_" for name in X.columns]
    assert [port.name for port in session.get_outputs()] == ["label_", "probabilities_"]
    assert_agrees(session, model, X)


@pytest.mark.parametrize("name", ["softmax", "one vs one", "many members", "regression"])
def test_no_rows_give_no_predictions(serve, name):
    model, X, _ = trained(name)
    session = serve(model)
    assert {len(result) for result in session.run(None, feeds(session, X[:0]))} == {0}


def test_one_multilabel_column_is_flat(serve):
    X, signal = table()
    model = fastfc.train(X, (signal > 0).astype(int), task="multilabel", hidden=4, epochs=2)
    assert_agrees(serve(model), model, X)


@pytest.mark.parametrize(
    ("labels", "served"),
    [
        (np.array([False, True]), [False, True]),
        (np.array([-3, 7], np.int8), [-3, 7]),
        (np.array([1, 2**64 - 1], np.uint64), [1, 2**64 - 1]),
        (np.array([0.1, 2.5]), [0.1, 2.5]),
        (np.array([0.5, 2.5], np.float16), [0.5, 2.5]),
        (np.array(["", "é\n"]), ["", "é\n"]),
        (np.array([b"a", b"\xff"]), ["a", "\\xff"]),
        (np.array(["2020-01-01", "2021-02-03"], "M8[D]"), ["2020-01-01", "2021-02-03"]),
        (np.array([datetime.date(2020, 1, 1), 5], object), ["2020-01-01", "5"]),
    ],
)
@pytest.mark.filterwarnings("ignore:y is empty text")
def test_labels(serve, labels, served):
    X = np.linspace(-1, 1, 100)[:, None]
    model = fastfc.train(X, labels[bands(X[:, 0], 2)], task="classification", hidden=())
    session = serve(model)
    result = session.run(["label"], {"X": X[[0, -1]]})[0].tolist()
    assert [(type(x), x) for x in result] == [(type(x), x) for x in served]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == served


def test_labels_that_read_the_same_are_refused(tmp_path):
    y = np.array([1, "1"] * 10, object)
    with pytest.raises(ValueError, match="both read '1'"):
        fastfc.train(np.arange(20.0), y, hidden=()).to_onnx(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("output", "loss"), [(loss.output, loss.name) for loss in LOSSES])
def test_a_bare_network(serve, output, loss, dtype):
    network = fastfc.Network((4, 9, 3), "tanh", output, loss, dtype)
    X = np.random.default_rng(0).normal(size=(20, 4)).astype(dtype)
    np.testing.assert_allclose(serve(network).run(None, {"X": X})[0], network.predict(X), atol=1e-5)


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="not a dict"):
        fastfc.io.to_onnx({}, tmp_path / "m.onnx")
    monkeypatch.setattr("fastfc.export.onnx.MAX_BYTES", 100)
    with pytest.raises(ValueError, match="over ONNX's limit"):
        fastfc.io.to_onnx(fastfc.Network((10, 10)), tmp_path / "m.onnx")


def test_the_file_is_served_without_fastfc(tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = fastfc.train(X, TARGETS["four"](X[:, 0]), hidden=4)
    model.to_onnx(tmp_path / "m.onnx")
    script = (
        "import sys; sys.modules['fastfc'] = None; import onnxruntime;"
        f"print(*onnxruntime.InferenceSession('m.onnx').run(None, {{'X': {X[:9].tolist()}}})[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == model.predict(X[:9]).tolist()
