"""Damaged, foreign, newer and lying files. FASTFC_MUTATIONS=10000 is the full run."""

import io
import os
import pickle
import re
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from file_samples import pack, trained, unpack
from platforms import WINDOWS

import fastfc
from fastfc.storage import archive

MUTATIONS = int(os.environ.get("FASTFC_MUTATIONS", 400))


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "model"
    trained("one vs rest", 400, hidden=2, epochs=1)[0].save(path)
    return path.read_bytes()


@pytest.fixture
def refuse(tmp_path):
    def check(data, message):
        (tmp_path / "bad").write_bytes(data)
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match=f"cannot load '.*bad': .*{message}"):
                fastfc.load(tmp_path / "bad")
            assert tracemalloc.get_traced_memory()[1] < 8 << 20
        finally:
            tracemalloc.stop()

    return check


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_foreign_files(refuse):
    archive_of_arrays = io.BytesIO()
    np.savez(archive_of_arrays, weights=np.ones(3))
    refuse(b"", "empty")
    refuse(b"a,b\n1,2\n", "not a fastfc model file")
    refuse(archive_of_arrays.getvalue(), "not a fastfc model file")
    refuse(pack({"format": "other", "version": 1}, {}), "not a fastfc model file")
    refuse(pack([], {}), "not a fastfc model file")
    refuse(pack(b"[" * 100_000, {}), "not valid JSON")
    refuse(pack({"format": "fastfc", "version": 1}, {}), "must hold a 'model' or a 'network'")


def test_no_pickle_is_ever_read(refuse, good, tmp_path):
    trap, (description, pools) = Trap(tmp_path / "sprung"), unpack(good)
    refuse(pickle.dumps(trap), "not a fastfc model file")
    refuse(pack(description, pools | {"float64": np.array([trap])}), "header of float64.npy")
    assert not trap.path.exists()


def test_a_newer_file_says_so_whatever_else_has_changed(refuse):
    newer = pack({"format": "fastfc", "version": 3, "layout": "new"}, {"float64": b"new"})
    refuse(newer, "version 3, from a newer fastfc")


def test_a_file_that_is_cut_short_or_has_a_flipped_bit(refuse, good):
    for size in (4, 100, len(good) // 2, len(good) - 1):
        refuse(good[:size], "damaged or cut short")
    for at in (good.index(b"epochs"), good.index(b"\x93NUMPY") + 200):
        refuse(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], "Bad CRC")


def test_lying_sizes_allocate_nothing(refuse, good):
    description, pools = unpack(good)
    header = archive._header("float64", 10**12)
    refuse(pack(description, pools | {"float64": header + bytes(8)}), "header of float64.npy")
    refuse(pack(description, {"float64": bytes(50 << 20)}, zipfile.ZIP_DEFLATED), "compressed")
    lying = bytearray(good)
    struct.pack_into("<II", lying, good.rindex(b"PK\x01\x02") + 20, 2**31, 2**31)
    refuse(lying, "cannot have 2,147,483,648 bytes")


def test_one_array_cannot_be_used_over_and_over(refuse, good):
    description, pools = unpack(good)
    whole = {"pool": "float64", "start": 0, "shape": [len(pools["float64"])]}
    description["model"]["training"]["history"] = {str(i): whole for i in range(5000)}
    refuse(pack(description, pools), "does not hold the array")


def test_a_file_over_the_limit_is_refused_unread(tmp_path, good):
    (tmp_path / "huge").write_bytes(good)
    os.truncate(tmp_path / "huge", archive.MAX_FILE_BYTES + 1)  # a hole takes no room
    try:
        with pytest.raises(ValueError, match="over the limit of 68,719,476,736"):
            fastfc.load(tmp_path / "huge")
    finally:
        (tmp_path / "huge").unlink()


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_DESCRIPTION_BYTES"])
def test_the_limits_hold_both_ways(tmp_path, monkeypatch, refuse, good, limit):
    monkeypatch.setattr(archive, limit, 100)
    with pytest.raises(ValueError, match="over the limit of 100"):
        fastfc.Network((2, 2)).save(tmp_path / "network")
    assert not list(tmp_path.iterdir())
    refuse(good, "over the limit of 100")


def test_a_path_that_is_no_file_gets_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        fastfc.load(tmp_path / "absent")
    with pytest.raises(PermissionError if WINDOWS else IsADirectoryError):
        fastfc.load(tmp_path)
    with pytest.raises(TypeError):
        fastfc.load(0)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("networks.0.sizes", [30_000, 30_000], "the sizes need 900,030,000 parameters"),
        ("networks.0.sizes.1", 10**12, "more than the limit"),
        ("networks.0.parameters.shape", [10**6, 10**6], "does not hold the array"),
        ("networks.0.parameters.start", -1, "does not hold the array"),
        ("networks.0.activation", "tanh", "not the network that the recipe needs"),
        ("networks.0.engine", "os.system", "engine must be one of"),
        ("networks.0.random.state", {"state": 0, "inc": 0}, "not a state of the PCG64"),
        ("networks", [], "0 networks"),
        ("reader.columns.1.kind", "colour", "kind must be one of"),
        ("reader.columns.0.levels", ["a"], "do not fit together"),
        ("reader.names.0", "size", "name each column once"),
        ("reader.sparse", True, "more than numbers"),
        ("encoding.squared_norm", "far", "model.encoding.squared_norm cannot be 'far'"),
        ("encoding.surprise", 1, "model.encoding has the unknown key 'surprise'"),
        ("combiner.multiclass", "joint", "8 networks"),
        ("decoder.target", {}, "model.decoder.target lacks the key"),
        ("decoder.target.classes", None, "a distinct label for each output"),
        ("decoder.target.classes.dtype", "<U499999999", "labels cannot be read"),
        ("decoder.target.classes", {"dtype": "O", "values": [["eval", "1"]]}, "cannot be read"),
        ("training.recipe.epochs", "auto", "still 'auto'"),
        ("training.recipe.multiclass", "joint", "not that of these members"),
    ],
)
def test_an_edited_description_is_refused_with_its_fault(refuse, good, place, value, message):
    description, pools = unpack(good)
    *path, last = (int(key) if key.isdigit() else key for key in place.split("."))
    reduce(lambda node, key: node[key], path, description["model"])[last] = value
    refuse(pack(description, pools), re.escape(message))


@pytest.mark.parametrize("column", [-1, 10**9])
@pytest.mark.parametrize("name", ["bins", "flags"])
def test_no_index_can_lead_the_encoder_astray(refuse, good, name, column):
    description, pools = unpack(good)
    reference = description["model"]["encoding"][name]["column"]
    assert reference["shape"] != [0]
    pools["int64"][reference["start"]] = column
    refuse(pack(description, pools), "encoding")


def test_each_mutation_loads_whole_or_gets_a_clear_error():
    command = [sys.executable, Path(__file__).with_name("mutations.py"), str(MUTATIONS)]
    paths = [str(Path(fastfc.__file__).parents[1]), str(Path(__file__).parents[1]), *sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    printed = subprocess.check_output(command, env=environment, text=True)
    print(printed)
    assert sum(int(line.split()[0]) for line in printed.splitlines()) == 2 * MUTATIONS
    assert "description: loaded" in printed and "description: refused" in printed
