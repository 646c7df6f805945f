# ruff: noqa
# fmt: off
# From docs/migration.md as released.

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from fastfc.sklearn import MLPClassifier  # was: from sklearn.neural_network

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
mlp = MLPClassifier(random_state=0).fit(X, y)
assert mlp.score(X_test, y_test) > 0.95

from sklearn import neural_network

original = neural_network.MLPClassifier(random_state=0).fit(X, y)
assert abs(mlp.predict_proba(X_test) - original.predict_proba(X_test)).max() < 1e-6

moved = MLPClassifier(**original.get_params())
for name, value in vars(original).items():
    if name.endswith("_"):
        setattr(moved, name, value)
assert (moved.predict(X_test) == original.predict(X_test)).all()

import pandas as pd
from sklearn.model_selection import GridSearchCV

from fastfc.sklearn import FastFCRegressor

flats = pd.DataFrame({"area": [40, 55, None, 90] * 25, "side": ["north", "south"] * 50})
rents = [700, 950, 800, 1500] * 25
search = GridSearchCV(FastFCRegressor(), {"hidden": [(), (32,)]}, cv=2).fit(flats, rents)
search.best_estimator_.model_.save("rents.fastfc")
