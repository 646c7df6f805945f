"""Each traceable operation gives NumPy's result, in both exports."""

import numpy as np
import pytest
from runtimes import compile_folder, open_session

from fastfc.export import c, onnx
from fastfc.export.program import Input, Program
from fastfc.export.tracing import record

LEVELS = {"a": 0, "b": 1, "c": 2}
VECTOR = np.array([0.5, -1.0, 2.0, 0.0, 3.5, 1.0])
MATRIX = np.arange(66.0).reshape(6, 11) / 7 - 4
SORTED = np.array([-2.0, -1.0, 0.0, 0.0, 0.5, 1.0, 3.0])


def overwritten_too_soon(x, codes):
    shared = np.exp(x)
    later = shared[:, ::-1] + 1
    doubled = shared * 2
    return doubled * doubled + later


def side_by_side(*blocks):
    return np.concatenate(blocks, axis=1)


CASES = {
    "arithmetic": lambda x, codes: (x - (VECTOR - x)) / (2 * (x * x + 1)) - np.negative(-x),
    "functions": lambda x, codes: np.log(np.sqrt(abs(x)) + np.exp(x)) * np.sign(x) + np.tanh(x),
    "remainder": lambda x, codes: side_by_side(x % (abs(VECTOR) + 0.25), codes % 2),
    "bounds": lambda x, codes: side_by_side(
        np.clip(x, -1, 0.5), np.clip(x, VECTOR - 2, VECTOR), np.maximum(0, x), np.minimum(x, VECTOR)
    ),
    "integers": lambda x, codes: side_by_side(
        np.minimum(codes, 1),
        np.maximum(-codes, 0),
        np.clip(codes * 3, 0, 4),
        abs(codes),
        np.sign(codes),
    ),
    "logic": lambda x, codes: side_by_side(
        (x > 0) & (x <= 1) | ~(x != VECTOR), (x < 0) | (x >= 1) & np.isnan(x), ~np.isnan(x)
    ),
    "nested_choices": lambda x, codes: np.where(x > 0, np.where(x > 1, 7, x), VECTOR) * 2,
    "flags_as_numbers": lambda x, codes: np.isnan(x) - VECTOR + (x > 0).sum(axis=1, keepdims=True),
    "one_hot": lambda x, codes: codes[:, [0, 0, 0, 1, 1]] == np.array([0, 1, 2, 0, 2]),
    "columns": lambda x, codes: (x + 1)[:, [5, 0, 0, 3]][:, 1:] * x[:, 1::2] + x[:, -1:],
    "product": lambda x, codes: (x * 0.1) @ MATRIX @ MATRIX.T * (1 / 3),
    "empty_blocks": lambda x, codes: side_by_side(
        x[:, :0] * 2, x - x @ MATRIX[:, :0] @ MATRIX.T[:0]
    ),
    "runs": lambda x, codes: side_by_side(
        (x * VECTOR).reshape(-1, 2, 3).sum(axis=2), x[:, ::-1].reshape(-1, 2, 3).sum(axis=1)
    ),
    "order": lambda x, codes: side_by_side(
        (known := np.where(np.isnan(x), 0, x)).max(axis=1, keepdims=True),
        (known * VECTOR).argmax(axis=1, keepdims=True) == np.arange(6),
        np.sort(known, axis=1),
    ),
    "take": lambda x, codes: (
        np.take_along_axis(VECTOR[None], codes, axis=1)
        + np.take_along_axis(np.array([[5, 6, 7, 8]]), codes + 1, axis=1)
    ),
    "search": lambda x, codes: side_by_side(
        *(np.searchsorted(SORTED[:n], x, side) for n in (0, 1, 4, 7) for side in ("left", "right"))
    ),
    "float32": lambda x, codes: np.maximum((x * 4).astype(np.float32), 0) * 0.5,
    "infinite_constants": lambda x, codes: np.clip(x, -np.inf, np.where(VECTOR > 0, np.inf, 0)),
    "tiny_shift": lambda x, codes: (x[:, :1] * 1e-60 - 1e-59 + np.array([3e-60])) * 1e60,
    "almost_one": lambda x, codes: x[:, :1] * (1 + 1e-9) / (1 - 1e-9) + 1,
    "overwritten_too_soon": overwritten_too_soon,
}


def lowered(case):
    numbers, codes = record("input", [], float, 6), record("input", [], int, 2)
    result = CASES[case](numbers, codes).astype(np.float64)
    inputs = [Input("x", "vector", 6), *(Input(name, "category", 1, LEVELS) for name in "pq")]
    return Program(inputs, False, numbers.node, codes.node, {"decode": {"out": result.node}})


def rows_and_result(case):
    random = np.random.default_rng(0)
    x = random.integers(-8, 9, (60, 6)) / 4  # so that some equal each constant
    x[:6][np.eye(6, dtype=bool)] = np.nan
    codes = random.integers(-1, 3, (60, 2))
    return x, np.array([*LEVELS, "new"], object)[codes], CASES[case](x, codes)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operations")
    for case in CASES:
        (folder / f"{case}.c").write_text(c.print_program(lowered(case), case))
    return compile_folder(folder)


@pytest.mark.parametrize("case", CASES)
def test_in_c(run, case):
    x, texts, expected = rows_and_result(case)
    np.testing.assert_allclose(run(case, x, texts), expected, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("case", CASES)
def test_in_onnx(case):
    x, texts, expected = rows_and_result(case)
    session = open_session(onnx.print_program(lowered(case)))
    for rows in (len(x), 0):
        (result,) = session.run(None, {"x": x[:rows], "p": texts[:rows, 0], "q": texts[:rows, 1]})
        assert result.shape == expected[:rows].shape
        np.testing.assert_allclose(result, expected[:rows], rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize(
    "untraceable",
    [bool, np.asarray, np.cos, np.cumsum, lambda x: x[:3], lambda x: x.sum(axis=0)],
)
def test_what_cannot_be_traced_is_refused(untraceable):
    with pytest.raises(TypeError):
        untraceable(record("input", [], float, 6))
