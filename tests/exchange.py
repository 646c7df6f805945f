"""Trades models between platforms, for .ci/check: python exchange.py (write|read FOLDER)...

A model that was written elsewhere must predict as it did there, and be saved as the same bytes.
"""

import sys
from pathlib import Path

import numpy as np
from file_samples import RECIPES, outputs, table, trained

import fastfc

ROWS = table(50, seed=1)[0]
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}


def write(folder):
    folder.mkdir()
    cases = [(name, "float64") for name in RECIPES] + [("softmax", "float32")]
    for name, dtype in cases:
        model, path = trained(name, dtype=dtype)[0], folder / f"{name} {dtype}.fastfc"
        model.save(path)
        np.save(path.with_suffix(".npy"), outputs(model, ROWS))


def read(folder):
    paths = sorted(folder.glob("*.fastfc"))
    assert len(paths) > len(RECIPES)
    for path in paths:
        model, expected = fastfc.load(path), np.load(path.with_suffix(".npy"))
        tolerance = TOLERANCES[path.stem.split()[-1]]
        np.testing.assert_allclose(
            outputs(model, ROWS), expected, tolerance, tolerance, err_msg=path.name
        )
        model.save(folder / "again")
        assert (folder / "again").read_bytes() == path.read_bytes(), path.name
    print(f"{len(paths)} models from {folder} agree, on {fastfc.show_config()['isa']} kernels")


if __name__ == "__main__":
    for action, folder in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        {"write": write, "read": read}[action](Path(folder))
