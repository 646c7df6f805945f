# ruff: noqa
# fmt: off
# From docs/scale.md as released.

import numpy as np
import pandas as pd

import fastfc

random = np.random.default_rng(0)
table = pd.DataFrame(random.normal(size=(4000, 3)), columns=["a", "b", "c"])
table["label"] = np.where(table["a"] * table["b"] > 0, "same", "opposite")
table.sort_values("label").to_csv("rows.csv", index=False)


def chunks():
    for chunk in pd.read_csv("rows.csv", chunksize=500):
        yield chunk.drop(columns="label"), chunk["label"]


model = fastfc.train(chunks, epochs=5)
print(model.score(chunks))

import dask.dataframe as dd
from distributed import Client

frame = dd.read_csv("rows.csv", blocksize=50_000)
with Client(processes=False, dashboard_address=None) as client:
    model = fastfc.dask.train(frame[["a", "b", "c"]], frame["label"], client, epochs=5)
    labels = model.predict(frame).compute()
