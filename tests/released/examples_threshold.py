# ruff: noqa
# fmt: off
# From examples/threshold.py as released.

"""Softmax on one input learns the sign of x, from a start that is sure of the opposite."""

import numpy as np

import fastfc

X, y = fastfc.datasets.threshold()
Y = np.eye(2)[y]
options = {"learning_rate": 5e-7, "shuffle": False}

net = fastfc.Network((1, 2), output="softmax", loss="cross_entropy")
net.set_parameters([[[0, -0.47908328666682304]]], [[0, 0]])

for epoch in range(0, 1000, 200):
    # Each call carries on from the last, so an epoch can pause before its final row, x = 50.
    net.fit(X[:-1], Y[:-1], **options)
    print(f"epoch {epoch:3}: P(1 | x = 50) = {net.predict([[50]])[0, 1]:.8e}")
    net.fit(X[-1:], Y[-1:], **options)
    net.fit(X, Y, epochs=199, **options)

for x, label in (10, 1), (-10, 1), (-60, 1), (100, 0):
    print(f"at the end: P({label} | x = {x}) = {net.predict([[x]])[0, label]:.8e}")
