"""Why a model asks this rent for one flat, and what it has learnt of the distance from town.

The flats are made up. Prints the model and writes explaining.png. Needs Matplotlib.
"""

import numpy as np
from matplotlib import pyplot

import fastfc

random, rows = np.random.default_rng(0), 3000
flats = {
    "area": random.gamma(9, 8, rows).round(),
    "km to centre": random.gamma(2, 3, rows).round(1),
    "district": random.choice(["Harbour", "Old Town", "Mills", "Park"], rows),
    "built": random.integers(1900, 2025, rows),
    "balcony": random.choice(["yes", "no"], rows),
    "floor": random.integers(0, 9, rows),
}
per_metre = 9 + 8 * np.exp(-flats["km to centre"] / 4) + (flats["built"] - 1965) ** 2 / 1500
per_metre += 2.5 * (flats["district"] == "Harbour") - 2 * (flats["district"] == "Mills")
rent = flats["area"] * per_metre + 70 * (flats["balcony"] == "yes") + random.normal(0, 60, rows)
flats["km to centre"][random.random(rows) < 0.03] = np.nan

model = fastfc.train(flats, rent)
print(model)

flat = {
    "area": 88,
    "km to centre": 1.5,
    "district": "Mills",
    "built": 1972,
    "balcony": "yes",
    "floor": 3,
}
figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
fastfc.plot.explanation(model, flat, ax=left).set(title="One flat", xlabel="rent")
fastfc.plot.effect(model, flats, "km to centre", ax=right).set(
    title="One column", ylabel="effect on rent"
)
figure.savefig("explaining.png", dpi=120)
