"""Read seeded mutations of model and IDX files, under a cap on memory and time.

`python tests/io/mutations.py COUNT` prints the outcomes. It is a program of its own because the
caps hold for a whole process, and a crash must not take the test run with it.
"""

import copy
import faulthandler
import gzip
import json
import os
import random
import struct
import sys
import tempfile
import tracemalloc
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from file_samples import bands, pack, stopped, table, trained, unpack
from version_1_rows import training_rows

import fastfc

SECONDS, BYTES = 20, 8 << 20  # for each file; none is over 100 kB
ADDRESS_SPACE = 1 << 30  # beyond what the process has at the start

NUMBERS = [0, 1, -1, 2, 7, 255, 2**31 - 1, 2**31, 2**32 - 1, 10**9, 2**62, 2**64, 10**400]
VALUES = [
    *NUMBERS, 0.5, -0.5, 1e308, 5e-324, float("nan"), float("inf"), None, True, False, [], {},
    [[]], [0], [10**9, 10**9], [1] * 2000, "", "auto", "full", "nan", "O", "<U999999999", "|V8",
    "float32", "int64", "date", "category", "one_vs_one", "multilabel", "softmax", "poisson",
    "adam", "reference", "os.system", ["fraction", 1, 0], ["decimal", "sNaN"], ["numpy", "|O", ""],
]  # fmt: skip


def originals(folder):
    """Return the bytes of some model files, each with rows and targets that suit it."""
    cases = [trained(name, 60, hidden=3) for name in ("one vs one", "poisson", "multilabel")]
    X, signal = table(400)
    labels = [1.5, "a", b"b", ("c", np.int8(2)), pd.Timestamp(0), pd.Interval(0, 1)]
    y = np.fromiter(labels, object)[bands(signal, len(labels))]
    options = {"hidden": 2, "epochs": 130, "validation": 0.2, "patience": 999, "ensemble": 1}
    cases.append((stopped(X, y, 120, checkpoint=folder / "run", dtype="float32", **options), X, y))
    X = scipy.sparse.random_array((30, 6), density=0.5, rng=0).tocsr()
    Y = X.toarray()[:, :2]
    cases.append((fastfc.train(X, Y, hidden=()), X, Y))
    cases.append((fastfc.Network((6, 3, 2)).fit(X, Y, optimizer="adam", monitor=True), X, Y))
    for model, X, y in cases:
        model.save(folder / "file")
        yield (folder / "file").read_bytes(), X, y
    X, y = training_rows()
    yield (Path(__file__).with_name("version_1") / "checkpoint.fastfc").read_bytes(), X, y


def mutate_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 1, 2, 8])):
        # Headers are at both ends.
        at = chance.choice(
            [chance.randrange(len(data) + 1), chance.randrange(40), -chance.randrange(300)]
        )
        span, kind = chance.choice([1, 2, 4, 50]), chance.randrange(6)
        if kind == 0:
            del data[at:]
        elif kind == 1:
            del data[at : at + span]
        elif kind == 2:
            data[at:at] = chance.randbytes(span)
        elif kind == 3:
            word = (chance.choice(NUMBERS) % 2**32).to_bytes(4, chance.choice(["big", "little"]))
            data[at : at + 4] = word
        elif data:
            data[at % len(data)] ^= 1 << chance.randrange(8)
    return bytes(data)


def places(node):
    """Yield each (container, key) in a description, with few items of any one list."""
    for key in node if isinstance(node, dict) else range(min(len(node), 6)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def mutate_description(data, chance):
    description, pools = unpack(data)
    every = list(places(description))
    (node, key), (other, other_key) = chance.choice(every), chance.choice(every)
    kind = chance.randrange(6)
    if kind == 0:
        del node[key]
    elif kind == 1:
        node[key] = copy.deepcopy(other[other_key])
    elif kind == 2 and isinstance(node[key], int | float):
        node[key] += chance.choice([-1, 1])
    elif kind == 2 and isinstance(node[key], list):
        node[key] = chance.choice([node[key] * 2, node[key][::-1], node[key][1:]])
    else:
        node[key] = chance.choice(VALUES)
    return pack(description, pools)


def mutate_text(data, chance):
    description, pools = unpack(data)
    return pack(mutate_bytes(json.dumps(description).encode(), chance), pools)


def mutate_pool(data, chance):
    description, pools = unpack(data)
    name, kind = chance.choice(sorted(pools)), chance.randrange(8)
    pool = pools[name]
    if kind == 0:
        del pools[name]
    elif kind == 1:
        pools[name] = chance.choice([pool[1:], pool[::-1], pool[None], pool.astype(object)])
    elif kind == 2:
        start = data.index(b"\x93NUMPY", data.index(f"{name}.npy".encode()))
        pools[name] = mutate_bytes(data[start : start + 128], chance) + pool.tobytes()
    elif len(pool):
        wild = (
            [np.nan, np.inf, -1e308, 1e308, 1e38, 0, -1] if pool.dtype.kind == "f" else NUMBERS[:-2]
        )
        at = chance.randrange(chance.choice([len(pool), min(len(pool), 120)]))
        pool[at] = np.array(chance.choice(wild)).astype(pool.dtype)
    return pack(description, pools)


def read_capped(read, path):
    """Return what is in the file, or None after a clear error."""
    tracemalloc.start()
    try:
        return read(path)
    except ValueError as error:
        assert repr(str(path)) in str(error) and len(str(error)) < 1000, error
        return None
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < BYTES, f"{peak:,} bytes were allocated"


def use(model, X, y):
    """Predict and train. An edited model may not suit the rows, or may diverge."""
    try:
        model.predict(X)
        if not isinstance(model, fastfc.Model):
            model.fit(X, y, optimizer="adam")
            return "loaded"
        fastfc.export.onnx.serialize(model.predictor)
        if model.state.progress is not None and model.recipe.epochs < 1000:
            fastfc.train(X, y, resume=model, validation=model.recipe.holdout or None)
        model.partial_fit(X, y)
    except (ValueError, TypeError) as error:
        assert "fastfc" in traceback_file(error), "the error is not one of ours"
        return "loaded, and refused the rows"
    return "loaded"


def traceback_file(error):
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    return trace.tb_frame.f_globals["__name__"]


def try_model(path, case, chance):
    data, X, y = case
    mutate = chance.choice(
        [mutate_bytes] * 3 + [mutate_description] * 4 + [mutate_pool] * 2 + [mutate_text]
    )
    path.write_bytes(mutate(data, chance))
    model = read_capped(fastfc.load, path)
    if model is None:
        return mutate.__name__, "refused"
    if mutate is mutate_bytes:  # the damage must have missed everything that matters
        model.save(path)
        saved = path.read_bytes()
        path.write_bytes(data)
        fastfc.load(path).save(path)  # an earlier version is saved as the present one
        assert saved == path.read_bytes()
        return mutate.__name__, "loaded"
    return mutate.__name__, use(model, X, y)


def try_idx(path, chance):
    code, dtype = chance.choice([(0x08, ">u1"), (0x0B, ">i2"), (0x0E, ">f8")])
    shape = chance.choice([(40,), (5, 4, 3), (0, 7)])
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    data = struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape) + array.tobytes()
    way = chance.choice(["plain", "inside gzip", "of gzip"])
    mutant = mutate_bytes(gzip.compress(data, mtime=0) if way == "of gzip" else data, chance)
    path.write_bytes(gzip.compress(mutant, mtime=0) if way == "inside gzip" else mutant)
    read = read_capped(fastfc.datasets.read_idx, path)
    if read is not None:
        held = (data if way == "of gzip" else mutant)[4 + 4 * read.ndim :]
        assert read.astype(read.dtype.newbyteorder(">")).tobytes() == held
    return f"IDX {way}", "refused" if read is None else "loaded"


def cap_address_space():
    """Cap what native code can allocate too, where the system tells how much is in use."""
    if sys.platform == "linux" and "ASAN_OPTIONS" not in os.environ:
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + ADDRESS_SPACE,) * 2)


def main(count):
    import fastfc.export.onnx  # noqa: F401

    warnings.simplefilter("ignore")
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        cases, path = list(originals(Path(folder))), Path(folder, "mutant")
        cap_address_space()
        for seed in range(count):
            faulthandler.dump_traceback_later(SECONDS, exit=True)
            try:
                outcomes[try_model(path, cases[seed % len(cases)], random.Random(seed))] += 1
                outcomes[try_idx(path, random.Random(seed))] += 1
            except Exception as error:
                error.add_note(f"at seed {seed}")
                raise
    for (kind, outcome), times in sorted(outcomes.items()):
        print(f"{times:6} {kind}: {outcome}")


if __name__ == "__main__":
    faulthandler.enable()
    main(int(sys.argv[1]))
