"""One row through the exported C file, against ONNX Runtime on the exported graph."""

import ctypes
import subprocess
from functools import cache, partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import fastfc
from benchmarks.harness import Contender, fastest
from benchmarks.tables import Table

BUILDS = {"C, -O2": ["-O2"], "C, -O3 -march=native": ["-O3", "-march=native"]}
TABLE = Table(
    "export_c",
    "One row from an exported model, called from Python",
    speedups={f"{build} vs ONNX Runtime": (build, "ONNX Runtime") for build in BUILDS},
)

# Columns of numbers, columns of text and classes (none for regression). No text makes an array.
CASES = {
    "array of 4": (4, 0, 3),
    "array of 30": (30, 0, 0),
    "array of 100": (100, 0, 10),
    "frame of 8": (5, 3, 0),
    "frame of 20": (12, 8, 2),
    "frame of 45": (30, 15, 5),
}
ROWS, LEVELS = 3000, 12


@cache
def trained(case, dtype):
    """Return a default model, and the numbers and the texts of one row."""
    width, texts, classes = CASES[case]
    random = np.random.default_rng(0)
    X = numbers = random.normal(size=(ROWS, width))
    codes = random.integers(LEVELS, size=(ROWS, texts))
    words = np.char.add("level ", codes.astype(str)).astype(object)
    y = numbers[:, 0] * numbers[:, 1] + abs(numbers[:, 2]) + (codes[:, :2] % 2).sum(axis=1)
    y += random.normal(0, 0.3, ROWS)
    if classes:
        y = y.argsort().argsort() * classes // ROWS
    if texts:
        X = pd.DataFrame(numbers).add_prefix("x").join(pd.DataFrame(words).add_prefix("c"))
    return fastfc.train(X, y, dtype=dtype), numbers[0], words[0]


def compiled(model, numbers, texts, folder, flags):
    model.to_c(folder / "model.c")
    library = folder / f"model{flags[0]}.so"
    command = ["cc", *flags, "-shared", "-fPIC", "model.c", "-o", library, "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    arguments = (
        (ctypes.c_double * len(numbers))(*numbers),
        (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts)),
        (ctypes.c_double * model.target.width)(),
    )
    return Contender(partial(ctypes.CDLL(library).model_predict, *arguments))


def served(model, numbers, texts, folder):
    onnxruntime = import_module("onnxruntime")
    model.to_onnx(folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    output = session.get_outputs()[-1].name  # as in C, no label is made
    if len(texts):
        columns = [*numbers[:, None], *texts[:, None]]
        feeds = {port.name: x for port, x in zip(session.get_inputs(), columns, strict=True)}
        return Contender(partial(session.run, [output], feeds))
    binding = session.io_binding()
    binding.bind_cpu_input("X", numbers[None])
    binding.bind_output(output)
    plain = partial(session.run, [output], {"X": numbers[None]})
    return Contender(fastest([plain, partial(session.run_with_iobinding, binding)]))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("case", CASES)
def test_speed(race, tmp_path, case, dtype):
    given = (*trained(case, dtype), tmp_path)
    contenders = {build: partial(compiled, *given, flags) for build, flags in BUILDS.items()}
    networks = given[0].networks
    label = f"{case}, {len(networks)} x {'-'.join(map(str, networks[0].sizes))}, {dtype}"
    race(TABLE, label, contenders | {"ONNX Runtime": partial(served, *given)})
