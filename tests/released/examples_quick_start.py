# ruff: noqa
# fmt: off
# From examples/quick_start.py as released.

"""Train on scikit-learn's handwritten digits with the defaults, and score on held-out ones."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastfc

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = fastfc.train(X_train, y_train)
print(model)
print(f"held-out accuracy: {model.score(X_test, y_test):.3f}")
