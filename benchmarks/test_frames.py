"""`Model.predict` on mixed tables, against LightGBM's default model on a pandas frame.

LightGBM is given its text as categoricals, converted beforehand. fastfc is given the raw text.
"""

from functools import cache

import polars as pl
import pyarrow as pa
import pytest

import fastfc
from benchmarks.catalogue import DATASETS
from benchmarks.harness import Contender
from benchmarks.tables import Table

NAMES = [
    *("credit", "telco_churn", "attrition", "lending_club", "hpc_jobs"),
    *("saratoga_houses", "diamonds", "loan_rates", "ames"),
]
FRAMES = {"pandas": lambda X: X, "Polars": pl.from_pandas, "Arrow": pa.table}
FORMS = FRAMES | {"record": lambda X: X.to_dict("records")[0]}


def speedups(forms):
    return {f"{form} vs LightGBM": (form, "LightGBM") for form in forms}


ONE_ROW = Table("frames_one_row", "Prediction of one raw row", speedups=speedups(FORMS))
BULK = Table("frames_bulk", "Prediction of a whole raw table", speedups=speedups(FRAMES))


@cache
def trained(name):
    """Return each library's model, and the table as each is given it."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    (X, y), task = DATASETS[name].load(), DATASETS[name].task
    coded = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    kind = LGBMRegressor if task == "regression" else LGBMClassifier
    peer = kind(n_jobs=1, verbose=-1).fit(coded, y)
    return fastfc.train(X, y, task=task, threads=1, progress=False), X, peer, coded


def contenders(name, forms, rows):
    model, X, peer, coded = trained(name)
    X, coded = X[:rows].copy(), coded[:rows].copy()

    def ours(given):
        return lambda: Contender(lambda: model.predict(given, threads=1), len(X))

    builders = {form: ours(convert(X)) for form, convert in forms.items()}
    return builders | {"LightGBM": lambda: Contender(lambda: peer.predict(coded), len(X))}


@pytest.mark.parametrize("name", NAMES)
def test_one_row(race, name):
    race(ONE_ROW, name, contenders(name, FORMS, 1))


@pytest.mark.parametrize("name", NAMES)
def test_bulk(race, name):
    race(BULK, name, contenders(name, FRAMES, None))
