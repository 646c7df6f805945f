"""Training and prediction on Dask arrays and frames. Dask schedules, moves and retries."""

from contextlib import ExitStack
from typing import Any

from distributed import Client, get_client

from fastfc import _validation as checks
from fastfc.api import train_on
from fastfc.dask.backend import ClusterBackend
from fastfc.dask.partitions import require_collection
from fastfc.model import Model
from fastfc.training.options import Request

__all__ = ["predict", "predict_proba", "train"]


def train(
    X: Any, y: Any, client: Client | None = None, *, replicas: int | str = "auto", **options: Any
) -> Model:
    """Train on a cluster, and return the same kind of `Model` as `fastfc.train` does.

    Args:
        X: a Dask array or frame. Its partitions may be uneven, empty or sorted by class.
        y: a Dask array, series or frame with the rows of `X`, in the same partitions.
        client: by default the current one, or else a local cluster for this call.
        replicas: copies of the model that train at once, and are averaged in rounds. "auto" is
            one for each thread of the cluster, or fewer for a small job.
        options: those of `fastfc.train`, except `monitor_every` and `batch_size="full"`.
            `sample_weight` and `groups` are partitioned like `y`. `threads` is for each replica,
            where "auto" is 1.
    """
    request = Request.of(options)
    if request.controls.monitor_every is not None:
        raise ValueError("monitor_every needs fastfc.train: a cluster keeps a record each epoch")
    if request.recipe.batch_size == "full":
        raise ValueError("batch_size must be a number on a cluster, where no worker has all rows")
    if replicas != "auto":
        checks.integer("replicas", replicas)
    if client is not None and not isinstance(client, Client):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    require_collection(X, "fastfc.train")
    with ExitStack() as stack:
        try:
            client = client or get_client()
        except ValueError:
            client = stack.enter_context(Client(dashboard_address=None, set_as_default=False))
        return train_on(ClusterBackend(client, replicas, X, y, request.controls, stack), request)


def predict(model: Model, X: Any) -> Any:
    """Return lazy predictions: a Dask array for an array, and a series or frame for a frame."""
    require_collection(X, "model.predict")
    return model.predict(X)


def predict_proba(model: Model, X: Any) -> Any:
    """Return lazy probabilities. For a frame, the columns are named by `model.classes`."""
    require_collection(X, "model.predict_proba")
    return model.predict_proba(X)
