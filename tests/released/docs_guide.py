# ruff: noqa
# fmt: off
# From docs/guide.md as released.

import numpy as np
import pandas as pd

import fastfc

random = np.random.default_rng(0)
flats = pd.DataFrame(
    {
        "area": random.uniform(20, 120, 800),
        "district": random.choice(["harbour", "hills", "centre", None], 800),
        "lift": random.random(800) < 0.5,
        "listed": pd.date_range("2020-01-01", periods=800),
    }
)
rent = flats["area"] * np.where(flats["district"] == "centre", 21.5, 14.0) + 60 * flats["lift"]
X, y, X_test, y_test = flats[:600], rent[:600], flats[600:], rent[600:]

model = fastfc.train(X, y)
print(model)  # the task, columns, networks and epochs that were inferred
print(model.predict(X_test[:3]), model.score(X_test, y_test))

dear = y > 1500
print(fastfc.train(X, dear).predict_proba(X_test[:3]))  # a column for each of .classes
ceiling = fastfc.train(X, y, loss="quantile", quantile=0.9)

model = fastfc.train(X, dear, class_weight="balanced", sample_weight=np.linspace(0.5, 1, 600))

model = fastfc.train(X, y, validation=0.2, monitor=(X_test, y_test))
print(model.history["validation_loss"][-1], model.history["test_loss"][-1])

model = fastfc.train(X, y, ensemble=8)

model = fastfc.train(X, y, epochs=1_000_000, time_limit=0.2)
model = fastfc.train(X, y, callback=lambda model: model.history["loss"][-1] < 0.01)

model.partial_fit(X_test, y_test)

model.save("rent.fastfc")
model = fastfc.load("rent.fastfc")

fastfc.train(X, y, checkpoint="run.fastfc", checkpoint_every=60)
model = fastfc.train(X, y, resume="run.fastfc")
