import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from export_cases import CASES, DTYPES, SMALL, VERSION_1, assert_close, case, columns_of
from file_samples import outputs
from runtimes import COMPILER, compile_folder

import fastfc
from fastfc.losses import LOSSES

AWKWARD = [
    'say "no"',
    "*/ #error out /*",
    "/*/",
    "what??/",
    "???=",
    "two\nlines\r",
    "back\\",
    "\\u002a/",
    "é7\x01" + "23",
    "\N{RIGHT-TO-LEFT OVERRIDE}mirrored",
    "%s {name} $real",
    "long" * 1100,
]
NETWORKS = {
    f"{loss.output}_{loss.name}_{dtype}": ((5, 9, 3), "tanh", loss.output, loss.name, dtype)
    for loss in LOSSES
    for dtype in DTYPES
}


def identifier(name):
    return f"case_{list(CASES).index(name)}"


def arguments(X):
    """Return the numbers and the categories of each row."""
    columns = columns_of(X)
    numbers = [np.empty((len(X), 0)), *(values for values in columns if values.dtype != object)]
    texts = [
        np.empty((len(X), 0), object),
        *(values for values in columns if values.dtype == object),
    ]
    return np.column_stack(numbers), np.column_stack(texts)


@pytest.fixture(scope="module")
def awkward():
    """A model whose names, levels and labels all mean something in C."""
    levels = [*AWKWARD, "back", "back\\\0and beyond"]
    X = pd.DataFrame(dict.fromkeys(AWKWARD, pd.Categorical(levels * 10)))
    X[AWKWARD[0]] = np.linspace(0, 1, len(X))
    return fastfc.train(X, np.resize(AWKWARD, len(X)), **SMALL), X[: len(levels) - 1]


@pytest.fixture(scope="module")
def run(tmp_path_factory, awkward):
    """Compile every model into one program, which is much quicker than one each."""
    folder = tmp_path_factory.mktemp("models")
    models = {identifier(name): case(name)[0] for name in CASES}
    models |= {name: fastfc.Network(*definition) for name, definition in NETWORKS.items()}
    models |= {"awkward": awkward[0], "version_1": fastfc.load(VERSION_1 / "network.fastfc")}
    for name, model in models.items():
        fastfc.io.to_c(model, folder / f"{name}.c", name=name)
    return compile_folder(folder)


@pytest.mark.parametrize("name", CASES)
def test_the_function_agrees_with_predict(run, name):
    model, X = case(name)
    result = run(identifier(name), *arguments(X))
    assert_close(result.reshape(outputs(model, X).shape), model, X)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_bare_network(run, name):
    network, X = fastfc.Network(*NETWORKS[name]), np.random.default_rng(0).normal(size=(20, 5))
    tolerance = 1e-10 if network.dtype == np.float64 else 1e-5
    np.testing.assert_allclose(run(name, *arguments(X)), network.predict(X), rtol=0, atol=tolerance)


def test_a_network_of_version_1(run):
    expected = json.loads((VERSION_1 / "expected.json").read_text())
    result = run("version_1", *arguments(np.array(expected["numbers"])))
    np.testing.assert_allclose(result, expected["network"], rtol=0, atol=1e-10)


def test_awkward_text_stays_text(run, awkward):
    model, X = awkward
    assert len(model.encoding.levels[0]) > len(X)
    assert_close(run("awkward", *arguments(X)), model, X)


@pytest.mark.parametrize(
    ("name", "column", "texts"),
    [
        (
            "levels in another case",
            "own",
            [" Oslo", "oSLo\t", " Łódź\r\n", " A ", "a ", "Os lo", " "],
        ),
        ("levels in gaps as text", "own", ["  ", " n/A", "Null ", " b"]),
        ("version 1 values", "town", [" Oslo", "oslo", "Oslo", "NA"]),
    ],
)
def test_padding_and_case_count_as_they_do_in_predict(run, name, column, texts):
    model, X = case(name)
    X = X[: len(texts)].assign(**{column: texts})
    assert_close(run(identifier(name), *arguments(X))[:, 0], model, X)


def test_the_head_comment_lists_columns_and_classes(tmp_path, awkward):
    model = awkward[0]
    model.to_c(tmp_path / "model.c")
    head = (tmp_path / "model.c").read_text("utf-8").partition("*/")[0]
    listed = [json.loads(text) for text in re.findall(r"^ \*   \[\d+\] (.*)", head, re.MULTILINE)]
    assert listed == AWKWARD + model.classes.tolist()


def test_a_float32_model_multiplies_in_float(tmp_path):
    case("softmax float32")[0].to_c(tmp_path / "model.c")
    text = (tmp_path / "model.c").read_text("utf-8")
    member = text.partition("void model_member")[2].partition("\n}\n")[0]
    assert "model_layer_float" in member
    assert "double" not in member


def test_flags_that_would_hide_missing_values_stop_the_compiler(run, tmp_path):
    fastfc.io.to_c(fastfc.Network((2, 1)), tmp_path / "model.c")
    command = [*COMPILER, "-ffast-math", "-fsyntax-only", "model.c"]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode
    assert "add -fno-finite-math-only" in built.stderr


@pytest.mark.parametrize("name", ["", "2nd", "my model", "a-b", "größe", "_hidden", "a\n", "x(){}"])
def test_the_name_must_be_an_identifier(tmp_path, name):
    with pytest.raises(ValueError, match="name must be an ASCII letter"):
        fastfc.io.to_c(fastfc.Network((2, 1)), tmp_path / "model.c", name=name)
    assert not list(tmp_path.iterdir())


def test_refusals(tmp_path):
    with pytest.raises(TypeError, match="not a dict"):
        fastfc.io.to_c({}, tmp_path / "model.c")
    with pytest.raises(TypeError, match="name must be text"):
        fastfc.io.to_c(fastfc.Network((2, 1)), tmp_path / "model.c", name=None)
    with pytest.raises(ValueError, match="5,002,000 constants, over the limit"):
        fastfc.io.to_c(fastfc.Network((2500, 2000), dtype="float32"), tmp_path / "model.c")
    with pytest.raises(ValueError, match="bytes of stack"):
        fastfc.io.to_c(fastfc.Network((1, 130_000, 1)), tmp_path / "model.c")
    assert not list(tmp_path.iterdir())
