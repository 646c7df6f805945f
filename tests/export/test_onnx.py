import datetime
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from export_cases import CASES, DTYPES, assert_close, case, columns_of
from file_samples import TARGETS, bands, outputs, table, trained
from runtimes import open_session

import fastfc
from fastfc.losses import LOSSES


@pytest.fixture
def serve(tmp_path):
    def export(model):
        fastfc.io.to_onnx(model, tmp_path / "model.onnx")
        return open_session((tmp_path / "model.onnx").read_bytes())

    return export


def feeds(session, X):
    return {
        port.name: np.where(pd.isna(values), "", values) if values.dtype == object else values
        for port, values in zip(session.get_inputs(), columns_of(X), strict=True)
    }


def assert_agrees(session, model, X):
    served, expected = session.run(None, feeds(session, X)), outputs(model, X)
    assert (served[-1].shape, served[-1].dtype) == (expected.shape, expected.dtype)
    assert_close(served[-1], model, X)
    if model.task != "regression":
        assert list(map(str, served[0].tolist())) == list(map(str, model.predict(X).tolist()))


@pytest.mark.parametrize("name", CASES)
def test_the_graph_agrees_with_predict(serve, name):
    model, X = case(name)
    session = serve(model)
    assert_agrees(session, model, X)
    assert_agrees(session, model, X[:1])
    no_rows = {port: values[:0] for port, values in feeds(session, X).items()}
    assert {len(result) for result in session.run(None, no_rows)} == {0}


@pytest.mark.parametrize(
    ("name", "ports"),
    [
        ("3 columns of 1 around 0", {"X": ["rows", 3]}),
        ("sparse rows", {"X": ["rows", 30]}),
        ("unnamed columns", {"x0": ["rows"], "x1": ["rows"]}),
    ],
)
def test_inputs_without_names(serve, name, ports):
    assert {port.name: port.shape for port in serve(case(name)[0]).get_inputs()} == ports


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
    import onnxruntime  # noqa: F401 (where it has no build, this is what skips the test)

    X = np.random.default_rng(0).normal(size=(100, 2))
    model = fastfc.train(X, TARGETS["four"](X[:, 0]), hidden=4)
    model.to_onnx(tmp_path / "m.onnx")
    script = (
        "import sys; sys.modules['fastfc'] = None; import onnxruntime;"
        f"print(*onnxruntime.InferenceSession('m.onnx').run(None, {{'X': {X[:9].tolist()}}})[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == model.predict(X[:9]).tolist()


@pytest.mark.parametrize("export", [fastfc.io.to_onnx, fastfc.io.to_c])
def test_a_column_of_words_is_refused_by_name(tmp_path, export):
    random = np.random.default_rng(0)
    words = random.choice(["good", "bad", "food", "was", "very", "the", "slow", "hot"], (200, 9))
    X = pd.DataFrame({"stars": random.random(200), "review": [" ".join(row) for row in words]})
    model = fastfc.train(X, (words == "good").any(axis=1), hidden=4, epochs=1)
    with pytest.raises(ValueError, match="column 'review' is read as words"):
        export(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
