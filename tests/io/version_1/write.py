"""How the files of this folder were made. Once version 1 is released, they never change."""

import datetime
import json
from pathlib import Path

import numpy as np

import fastfc

FOLDER = Path(__file__).parent


def main():
    random, rows = np.random.default_rng(1), 1000
    size, town = random.normal(size=rows).round(3), random.choice(["Oslo", "Łódź", ""], rows)
    days = np.datetime64("1968-01-01") + random.integers(1500, size=rows)
    signal = size + (town == "Oslo")
    size[::7] = np.nan
    X = {"size": size, "town": town, "day": days}
    labels = np.array([7, "seven", datetime.date(2007, 7, 7)], object)[np.digitize(signal, [0, 1])]
    fastfc.train(
        X, labels, hidden=2, multiclass="one_vs_one", ensemble=1, dtype="float32", epochs=60,
        validation=0.2, patience=60, checkpoint=FOLDER / "checkpoint.fastfc", checkpoint_every=0,
    )  # fmt: skip
    fastfc.train(X, 100 + signal, hidden=3, ensemble=2, epochs=3).save(FOLDER / "values.fastfc")
    fastfc.train(X, town == "", hidden=(), epochs=3).save(FOLDER / "linear.fastfc")
    numbers = random.normal(size=(4, 2)).round(3)
    network = fastfc.Network((2, 3, 2), "tanh").fit(numbers, numbers > 0, 5, optimizer="adam")
    network.save(FOLDER / "network.fastfc")

    new = {
        "size": [0.3, None, -1e6, 1.2],
        "town": ["Łódź", "Oslo", None, "Lima"],
        "day": ["1968-03-01T05:00", "1971-12-31", "1969-07-20", None],
    }
    expected = {"rows": new, "numbers": numbers.tolist()}
    for name in ("checkpoint", "linear"):
        expected[name] = fastfc.load(FOLDER / f"{name}.fastfc").predict_proba(new).tolist()
    expected["values"] = fastfc.load(FOLDER / "values.fastfc").predict(new).tolist()
    expected["network"] = network.predict(numbers).tolist()
    network.fit(numbers, numbers > 0, optimizer="adam", shuffle=False, dropout=0.3)
    expected["network, trained on"] = network.predict(numbers).tolist()
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    (FOLDER / "expected.json").write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main()
