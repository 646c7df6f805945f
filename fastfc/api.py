"""`train`: raw data in, a good model out."""

import copy
import errno
import inspect
import os
from contextlib import ExitStack
from functools import partial
from typing import Any

from fastfc import storage
from fastfc._typing import Path
from fastfc.io import load
from fastfc.model import Model, to_plain
from fastfc.training.backend import Backend
from fastfc.training.fitting import Fit, OtherRunError
from fastfc.training.local import local_backend
from fastfc.training.options import DEFAULTS, Controls, Recipe, Request


def train(X: Any, y: Any = None, **options: Any) -> Model:
    """Train a model on raw data. Each "auto" follows the data and the other options.

    After Ctrl-C, or if a checkpoint cannot be written, the exception has the model so far as its
    attribute `model`.

    Args:
        X: a pandas, Polars or Arrow table, a dict of columns, an array (memory-mapped or
            not), a list of rows or a sparse matrix. Without `y`, a source of chunks that can
            be read twice: a collection, or a function that returns an iterator. A chunk is
            `(X, y)`, `(X, y, sample_weight)` or `(X, y, sample_weight, groups)`.
        y: labels of any type, one or more columns of real targets, or columns of 0 and 1.
    """
    request = Request.of(options)
    with ExitStack() as files:
        return train_on(local_backend(X, y, request.controls, files), request)


def _show_options(function: Any) -> None:
    """Let `help` and editors show the options, which are declared once, where they are checked."""
    signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    rows = list(signature.parameters.values())[:-1]
    options = [inspect.Parameter(name, keyword, default=own) for name, own in DEFAULTS.items()]
    function.__signature__ = signature.replace(parameters=rows + options)
    described = [(own.__doc__ or "").partition("Args:")[2].rstrip() for own in (Recipe, Controls)]
    function.__doc__ = "".join([(function.__doc__ or "").rstrip(), *described])


_show_options(train)


def train_on(backend: Backend, request: Request) -> Model:
    """Carry out `train` on the rows of a back end."""
    controls = request.controls
    fit = _start_or_carry_on(backend, request)
    model, save = Model(fit.predictor, fit.state), None
    if controls.checkpoint is not None:
        storage.rehearse(controls.checkpoint, to_plain(model))  # so as to fail before the work
        save = partial(model.save, controls.checkpoint)
    try:
        fit.train(save, controls.callback and partial(controls.callback, model))
        if save is not None:
            save()
    except (KeyboardInterrupt, OSError) as error:
        error.model = model  # type: ignore[union-attr]
        error.add_note("The model so far is this exception's .model (sys.last_value.model).")
        raise
    return model


def _start_or_carry_on(backend: Backend, request: Request) -> Fit:
    """Carry on from `resume`, or an unfinished `checkpoint`, which only its own run replaces."""
    resume, path = request.controls.resume, request.controls.checkpoint
    unfinished = None if path is None else _unfinished(path)
    earlier = unfinished if resume is None else _resumed(resume)
    if unfinished and earlier:
        # A file of version 1 has no digests, so only `resume` can vouch for it.
        known = earlier.state.digests == unfinished.state.digests
        if not (known and (resume is not None or unfinished.state.digests)):
            raise _taken(path, "options or data")
    try:
        return Fit(backend, request, (earlier.predictor, earlier.state) if earlier else None)
    except OtherRunError as error:
        if resume is None:
            raise _taken(path, error.part) from None
        raise ValueError(str(error)) from None


def _unfinished(path: Path) -> Model | None:
    try:
        found = load(path) if os.path.isfile(path) else None
    except ValueError:  # as with `save`, what is no model may be replaced
        return None
    return found if isinstance(found, Model) and found.state.progress is not None else None


def _resumed(resume: Model | Path) -> Model:
    model = load(resume) if isinstance(resume, (str, bytes, os.PathLike)) else copy.deepcopy(resume)
    if not isinstance(model, Model):
        raise TypeError(f"resume must be a Model or the file of one, not {type(model).__name__}")
    if model.state.progress is None and not model.state.digests:
        raise ValueError("resume needs a model as its run left it; use partial_fit to train on")
    return model


def _taken(path: Any, part: str) -> FileExistsError:
    message = f"checkpoint holds an unfinished run with other {part}: resume it, or delete it"
    return FileExistsError(errno.EEXIST, message, os.fspath(path))
