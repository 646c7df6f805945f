"""What a build must get right on each platform: the CPU's kernels, the GIL, and threads."""

import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import platforms
import pytest
from file_samples import outputs, table, trained
from numpy._core._multiarray_umath import __cpu_features__

import fastfc

THREADS = 8
ROUNDS = 30 if platforms.FREE_THREADED else 2  # of a race, which a GIL all but rules out


def at_once(jobs):
    """Start each job on a thread of its own at the same moment, and return their results."""
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def test_the_kernels_are_those_that_numpy_finds_the_cpu_to_have():
    needs = {
        "avx512": ["AVX512F", "AVX512DQ", "AVX512VL"],
        "avx2": ["AVX2", "FMA3"],
        "baseline": [],
    }
    expected = [isa for isa, features in needs.items() if all(map(__cpu_features__.get, features))]
    if sys.platform == "darwin":  # which turns AVX-512 on only once it is used
        expected = [isa for isa in expected if isa != "avx512"]
    assert set(expected) <= set(fastfc.show_config()["supported_isas"])


GIL_SCRIPT = """
import importlib, pathlib, sys, sysconfig, fastfc
model = fastfc.train({"a": [1, 2, 3, 4], "b": list("xyxy")}, list("uvuv"), epochs=1)
model.save(sys.argv[1])
fastfc.load(sys.argv[1]).predict({"a": 1, "b": "x"})
suffix, root = sysconfig.get_config_var("EXT_SUFFIX"), pathlib.Path(fastfc.__file__).parent
for path in root.rglob(f"*{suffix}"):
    name = ".".join(path.relative_to(root.parent).parts).removesuffix(suffix)
    if "avx" not in name:  # the CPU may lack it
        importlib.import_module(name)
print(sys._is_gil_enabled())
"""


@pytest.mark.skipif(not platforms.FREE_THREADED, reason="this Python always has a GIL")
def test_the_gil_stays_off(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    command = [sys.executable, "-c", GIL_SCRIPT, tmp_path / "model"]
    assert subprocess.check_output(command, text=True).strip() == "False"


@pytest.mark.parametrize("recipe", ["softmax", "several targets"])
def test_eight_threads_predict_from_one_model(recipe, tmp_path):
    trained(recipe)[0].save(tmp_path / "model")
    frame = table(200, seed=1)[0]
    frame["town"] = frame["town"].replace("Oslo", " OSLO")
    records = frame.to_dict("records")
    inputs = [
        frame,
        frame[:1],
        frame[:9],
        records[:5],
        records,
        frame.to_dict("list"),
        *records[:9],
    ]
    serial = fastfc.load(tmp_path / "model")
    expected = [outputs(serial, X) for X in inputs]
    for _ in range(ROUNDS):
        shared = fastfc.load(tmp_path / "model")  # whose first prediction prepares its reader

        def job(start, model=shared):
            order = np.roll(range(len(inputs)), -start).tolist()
            return lambda: {at: outputs(model, inputs[at]) for at in order}

        for results in at_once([job(start) for start in range(THREADS)]):
            for at, result in results.items():
                np.testing.assert_array_equal(result, expected[at])


def test_eight_threads_read_words_and_explain(random):
    words = random.choice(["good", "bad", "the", "soup", "was", "very", "cold", "tea"], (300, 9))
    frame = pd.DataFrame({"review": list(map(" ".join, words)), "size": random.normal(size=300)})
    serial = fastfc.train(frame, (words == "good").any(axis=1), hidden=8, epochs=2)
    assert "words" in serial.predictor.reader.kinds
    expected = serial.explain(frame).values
    for _ in range(ROUNDS):
        shared = pickle.loads(pickle.dumps(serial))
        for result in at_once([partial(shared.explain, frame)] * THREADS):
            np.testing.assert_array_equal(result.values, expected)


def test_eight_threads_train_the_model_that_one_does(random):
    frame = pd.DataFrame(random.normal(size=(400, 12)).cumsum(axis=1)).assign(c=list("abcd") * 100)

    def job():
        return fastfc.train(frame, frame[0] * frame[5], hidden=8, epochs=3).predict(frame)

    for result in at_once([job] * THREADS):
        np.testing.assert_array_equal(result, job())
