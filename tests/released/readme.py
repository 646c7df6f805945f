# ruff: noqa
# fmt: off
# From README.md as released.

from sklearn.datasets import load_wine

import fastfc

X, y = load_wine(return_X_y=True, as_frame=True)  # pandas, Polars, Arrow, arrays or sparse rows
model = fastfc.train(X, y)  # categories, dates and missing values are welcome
print(model.predict_proba(X[:3]))
model.save("wine.fastfc")
