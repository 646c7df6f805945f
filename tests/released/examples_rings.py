# ruff: noqa
# fmt: off
# From examples/rings.py as released.

"""A hidden layer tells a ring from the blob inside it, which no straight line can do.

Prints the error rates and writes rings.png. Needs Matplotlib.
"""

import numpy as np

import fastfc

X, y = fastfc.datasets.rings(1000, seed=0)
Y = np.eye(2)[y]
train, test = slice(800), slice(800, None)

net = fastfc.Network((2, 200, 2), activation="sigmoid", output="sigmoid", loss="squared")
random = np.random.default_rng(0)
weights = [random.normal(0, 0.01, (2, 200)), random.normal(0, 0.01, (200, 2))]
net.set_parameters(weights, [np.zeros(200), np.zeros(2)])

net.fit(
    X[train],
    Y[train],
    steps=10_000,
    learning_rate=0.01,
    shuffle=False,
    monitor=(X[test], Y[test]),
    monitor_every=100,
)

print(f"train error {net.history['train_error'][-1]:.1%}")
print(f"test error {net.history['test_error'][-1]:.1%}")
fastfc.plot.rings(net, X, y).savefig("rings.png")
