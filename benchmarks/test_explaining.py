"""Each column's contribution to a prediction, against LightGBM's, for both default models."""

from functools import cache, partial
from importlib import import_module

import pytest

import fastfc
from benchmarks.catalogue import DATASETS
from benchmarks.harness import Contender
from benchmarks.tables import Table

TABLE = Table(
    "explaining",
    "Explaining a row of a pandas frame",
    speedups={"vs LightGBM": ("fastfc", "LightGBM")},
)
NAMES = ["swiss_labor", "concrete", "hpc_jobs", "credit", "telco_churn", "ames", "diamonds"]
MANY = 500


@cache
def loaded(name):
    """Return a table whose text is categorical, as LightGBM needs it, with its target."""
    X, y = DATASETS[name].load()
    return X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category")), y


@cache
def ours(name):
    return fastfc.train(*loaded(name), task=DATASETS[name].task).explain


@cache
def theirs(name):
    lightgbm, regression = import_module("lightgbm"), DATASETS[name].task == "regression"
    kind = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
    booster = kind(n_jobs=1, verbose=-1).fit(*loaded(name)).booster_
    return partial(booster.predict, pred_contrib=True, num_threads=1)


@pytest.mark.parametrize("rows", [1, MANY])
@pytest.mark.parametrize("name", NAMES)
def test_speed(race, name, rows):
    X = loaded(name)[0][:rows]
    contenders = {
        "fastfc": lambda: Contender(partial(ours(name), X), rows),
        "LightGBM": lambda: Contender(partial(theirs(name), X), rows),
    }
    race(TABLE, f"{name}, {X.shape[1]} columns, {rows} at a time", contenders)
