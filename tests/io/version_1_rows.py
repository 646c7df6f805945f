"""The rows that the files of version 1 were trained on."""

import datetime

import numpy as np


def training_rows():
    """Return the rows and the labels of version_1/checkpoint.fastfc."""
    random, rows = np.random.default_rng(1), 1000
    size, town = random.normal(size=rows).round(3), random.choice(["Oslo", "Łódź", ""], rows)
    days = np.datetime64("1968-01-01") + random.integers(1500, size=rows).astype("m8[D]")
    bands = np.digitize(size + (town == "Oslo"), [0, 1])
    size[::7] = np.nan
    labels = np.array([7, "seven", datetime.date(2007, 7, 7)], object)
    return {"size": size, "town": town, "day": days}, labels[bands]


def interrupted_rows():
    """Return the rows of version_1_interrupted/run.fastfc.

    Release 0.1.0 trained them with `hidden=3, epochs=30, validation=0.2, patience=30`, and was
    interrupted at epoch 20. `unbroken.npy` has what the whole run predicted for the first 20.
    """
    X = np.random.default_rng(2).normal(size=(3000, 2))
    return X, X[:, 0] + abs(X[:, 1])
