"""Fit each contender's default model on the folds of a table, and score it on held-out rows."""

import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy

import fastfc
from benchmarks.catalogue import Dataset
from benchmarks.peers import tabular

FOLDS = 3
HOLD_OUT_EVERY = 4  # fold k tests on the rows whose position is k modulo this
LEAST_PROBABILITY = 1e-7  # bounds what one confident mistake costs


def _fastfc(X: pd.DataFrame, y: pd.Series, task: str, seed: int) -> fastfc.Model:
    return fastfc.train(X, y, task=task, seed=seed, threads=1, progress=False)


CONTENDERS = {
    "fastfc": _fastfc,
    "catboost": tabular.catboost,
    "lightgbm": tabular.lightgbm,
    "mlp": tabular.mlp,
    "linear": tabular.linear,
    "constant": tabular.constant,
}


def score(model: Any, X: pd.DataFrame, y: pd.Series, task: str) -> dict[str, float]:
    """Return the relative loss, on which a constant scores 1, and the error."""
    truth = y.to_numpy()
    if task == "regression":
        loss = np.mean((model.predict(X) - truth) ** 2) / truth.var()
        return {"loss": loss, "error": np.sqrt(loss)}
    classes = np.asarray(model.classes if isinstance(model, fastfc.Model) else model.classes_)
    probabilities = model.predict_proba(X)
    likelihoods = (probabilities * (truth[:, None] == classes)).sum(axis=1)
    log_loss = -np.log(np.maximum(likelihoods, LEAST_PROBABILITY)).mean()
    return {
        "loss": log_loss / entropy(y.value_counts()),
        "error": np.mean(classes[probabilities.argmax(axis=1)] != truth),
    }


def measure(dataset: Dataset, contenders: list[str]) -> dict[str, dict[str, float]]:
    """Return each contender's loss, error and CPU seconds, as means over the folds."""
    X, y = dataset.load()
    results = []
    for fold in range(FOLDS):
        test = X.index % HOLD_OUT_EVERY == fold
        X_train, y_train = X[~test], y[~test]
        for name in contenders:  # in turn, so that a slow spell of the machine hits them alike
            began = time.process_time()
            model = CONTENDERS[name](X_train, y_train, dataset.task, fold)
            timing = {"contender": name, "seconds": time.process_time() - began}
            results.append(timing | score(model, X[test], y[test], dataset.task))
    return pd.DataFrame(results).groupby("contender").mean().to_dict("index")
