"""Tables and small models for the tests of files, and ways to look inside a file."""

import io
import json
import zipfile

import numpy as np
import pandas as pd

import fastfc


def table(rows=300, seed=0):
    """Return a frame with every kind of column and gaps in most, and a signal to learn."""
    random = np.random.default_rng(seed)
    size, town = random.normal(size=rows), random.choice(["Oslo", "Łódź", "北京", "a,b"], rows)
    seconds = random.integers(-(10**8), 10**8, rows)  # on both sides of 1970
    frame = pd.DataFrame(
        {
            "town": town,
            "size": size,
            "day": pd.to_datetime(seconds, unit="s"),
            "floor": pd.Categorical(random.integers(-1, 3, rows)),
            "offset": 1e12 + random.normal(size=rows),
            "open": random.random(rows) < 0.5,
            "constant": 14.62,
        }
    )
    signal = size + (town == "Oslo") + (frame["offset"].to_numpy() - 1e12) + seconds / 1e8
    for name in ("town", "size", "day", "floor"):
        frame[name] = frame[name].mask(random.random(rows) < 0.1)
    return frame, signal


def bands(signal, count):
    """Return whole numbers below `count` that follow the signal, each as common as the next."""
    return signal.argsort().argsort() * count // len(signal)


TARGETS = {
    "two": lambda s: np.array(["no", "yes"])[bands(s, 2)],
    "four": lambda s: np.array(["d", "b", "c", "a"])[bands(s, 4)],
    "nine": lambda s: bands(s, 9),
    "labels": lambda s: np.column_stack([s > 0, s > 1, abs(s) < 1]).astype(int),
    "value": lambda s: 1000 + 50 * s,
    "values": lambda s: np.column_stack([s, np.sin(s)]),
    "count": lambda s: np.exp(s / 2),
}

# name: (target, options of train)
RECIPES = {
    "binary": ("two", {}),
    "binary softmax": ("two", {"output": "softmax"}),
    "softmax": ("four", {"class_weight": "balanced"}),
    "sigmoid squared": ("four", {"loss": "squared", "ensemble": 2}),
    "one vs rest": ("four", {"multiclass": "one_vs_rest", "ensemble": 2}),
    "one vs rest of two": ("two", {"multiclass": "one_vs_rest", "output": "softmax"}),
    "one vs one": ("four", {"multiclass": "one_vs_one", "ensemble": 2, "output": "softmax"}),
    "one vs one of two": ("two", {"multiclass": "one_vs_one", "ensemble": 1}),
    "many members": ("nine", {"multiclass": "one_vs_one", "ensemble": 1}),
    "multilabel": ("labels", {}),
    "regression": ("value", {"optimizer": "momentum", "learning_rate": 1e-3, "ensemble": 1}),
    "several targets": ("values", {"ensemble": 3, "hidden_dropout": 0.1}),
    "absolute": ("value", {"loss": "absolute", "validation": 0.2, "monitor": True}),
    "quantile": ("value", {"loss": "quantile", "quantile": 0.9, "clip": None}),
    "poisson": ("count", {"loss": "poisson", "optimizer": "adam", "batch_size": 16}),
    "linear": ("value", {"hidden": ()}),
    "reference": ("four", {"engine": "reference", "epochs": 1, "ensemble": 1}),
}


def trained(name, rows=300, **more):
    """Return a small model of one of the recipes, with its rows and targets."""
    (X, signal), (target, options) = table(rows), RECIPES[name]
    y = TARGETS[target](signal)
    return fastfc.train(X, y, **{"hidden": (7, 5), "epochs": 3} | options | more), X, y


def stopped(X, y, epoch, **options):
    """Return the model that Ctrl-C leaves after an epoch."""

    def interrupt(model):
        if model.history["epoch"][-1] == epoch:
            raise KeyboardInterrupt

    try:
        fastfc.train(X, y, callback=interrupt, **options)
    except KeyboardInterrupt as error:
        return error.model
    raise AssertionError(f"training ended before epoch {epoch}")


def outputs(model, X):
    """Return the numbers that a model predicts."""
    return model.predict(X) if model.task == "regression" else model.predict_proba(X)


def unpack(data):
    """Return the description and the pools in a file's bytes, read by NumPy alone."""
    pools = dict(np.load(io.BytesIO(data), allow_pickle=False))
    return json.loads(pools.pop("description.json")), pools


def pack(description, pools, compression=zipfile.ZIP_STORED):
    """Return the bytes of a valid zip with this description and these pools."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as zipped:
        text = description if isinstance(description, bytes) else json.dumps(description)
        zipped.writestr("description.json", text)
        for name, values in pools.items():
            with zipped.open(f"{name}.npy", "w") as member:
                member.write(values) if isinstance(values, bytes) else np.save(member, values)
    return file.getvalue()
