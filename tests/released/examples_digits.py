# ruff: noqa
# fmt: off
# From examples/digits.py as released.

"""Three ways from logistic units to ten classes, compared on 8 x 8 pictures of digits.

Prints the held-out accuracies and writes digits.png. Needs scikit-learn and Matplotlib.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastfc

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
figure, panels = plt.subplots(1, 3, figsize=(15, 4.6), layout="constrained")

for way, ax in zip(["joint", "one_vs_rest", "one_vs_one"], panels, strict=True):
    model = fastfc.train(
        X_train, y_train, hidden=(), output="sigmoid", loss="squared", multiclass=way
    )
    accuracy = model.score(X_test, y_test)
    print(f"{way:11}  networks: {len(model.networks):2}  accuracy: {accuracy:.3f}")
    fastfc.plot.confusion_matrix(model, X_test, y_test, ax=ax).set_title(f"{way}: {accuracy:.1%}")

figure.savefig("digits.png")
