# ruff: noqa
# fmt: off
# From docs/onnx.md as released.

import numpy as np
import pandas as pd

import fastfc

random = np.random.default_rng(0)
orders = pd.DataFrame(
    {
        "weight": random.gamma(2, size=500),
        "carrier": random.choice(["air", "road", None], 500),
        "sent": pd.date_range("2024-01-01", periods=500),
    }
)
outcome = np.where((orders["weight"] > 2) & (orders["carrier"] != "air"), "late", "on time")
model = fastfc.train(orders, outcome, epochs=5)
model.to_onnx("orders.onnx")

import onnxruntime

session = onnxruntime.InferenceSession("orders.onnx")
columns = {
    "weight": np.array([3.5, np.nan]),
    "carrier": np.array(["road", ""], dtype=object),
    "sent": np.array(["2025-06-01", "2025-06-02"], "datetime64[s]").astype(np.float64),
}
labels, probabilities = session.run(["label", "probabilities"], columns)
assert probabilities.shape == (2, 2)
