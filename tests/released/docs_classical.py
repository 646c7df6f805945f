# ruff: noqa
# fmt: off
# From docs/classical.md as released.

import numpy as np

import fastfc

X, y = fastfc.datasets.threshold(noise=10)
unit = fastfc.train(X, y, hidden=(), output="sigmoid", loss="squared")

z = X @ unit.coefficients + unit.intercepts
assert np.allclose(1 / (1 + np.exp(-z)), unit.predict_proba(X)[:, 1:])

from sklearn.datasets import load_iris

flowers, species = load_iris(return_X_y=True)
voters = fastfc.train(flowers, species, hidden=(), multiclass="one_vs_one")
assert len(voters.networks) == 3

from sklearn.linear_model import LogisticRegression

centred, one_hot = flowers - flowers.mean(axis=0), np.eye(3)[species]
softmax = fastfc.Network((4, 3), output="softmax")
softmax.fit(centred, one_hot, epochs=4000, learning_rate=0.9, batch_size=150, l2=1 / 150)

expected = LogisticRegression(C=1, tol=1e-10).fit(centred, species).coef_.T
assert np.allclose(softmax.get_parameters()[0][0], expected, atol=1e-5)

X, y = fastfc.datasets.rings(1000, seed=0)
model = fastfc.train(X[:800], y[:800], monitor=(X[800:], y[800:]))

fastfc.plot.learning_curves(model, "error").figure.savefig("errors.png")
fastfc.plot.decision_regions(model, X, y).figure.savefig("regions.png")
