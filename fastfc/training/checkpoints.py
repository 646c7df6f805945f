"""Keeping a run's progress, and recognising the same run again."""

import copy
import errno
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fastfc.engine.base import BaseNetwork
from fastfc.training.loop import Callback, Run
from fastfc.training.options import Recipe, Request
from fastfc.training.state import TrainingState

_PARTS = {
    "options": "options",
    "columns": "X, y and sample_weight",
    "rows": "X, y, sample_weight and groups",
    "class_weight": "class_weight",
    "validation": "validation rows",
}


@dataclass
class Checkpoints(Callback):
    """Keeps `state` at the start of the latest window, and saves it `every` so many seconds."""

    state: TrainingState
    networks: list[BaseNetwork]
    save: Callable[[], None] | None
    every: float
    _saved_at: float = field(default_factory=lambda: time.perf_counter())
    _restart: list[BaseNetwork] = field(default_factory=list)

    def before_window(self, run: Run) -> None:
        """Note the progress, and save it if that is due."""
        self.state.progress = replace(run.progress, restart=[])
        if self.save is None:
            return
        self._restart = [copy.copy(network) for network in self.networks]
        if run.progress.step and time.perf_counter() - self._saved_at >= self.every:
            try:
                self.save()
            except OSError as error:
                if error.errno != errno.EBUSY:  # on Windows, a reader may have the file open
                    raise
                warnings.warn(f"a checkpoint was skipped: {error}", stacklevel=2)
            self._saved_at = time.perf_counter()

    def interrupted(self) -> None:
        """Save the networks so far, with those that an exact resumption starts from."""
        if self.save is not None and self._restart and self.state.progress is not None:
            self.state.progress.restart = self._restart
            self.save()


def resumed_recipe(request: Request, saved: TrainingState) -> Recipe:
    """Return the recipe of a run that is resumed, or raise if the request would change it."""
    asked, recipe = request.recipe, saved.recipe
    if not saved.digests:  # a file of version 1 did not keep it
        recipe = replace(recipe, patience=asked.patience)
    for name in sorted(request.chosen):
        new, old = getattr(asked, name), getattr(recipe, name)
        if new not in ("auto", None, old) and name != "batch_size":
            raise ValueError(f"resume has {name}={old!r}, which cannot change to {new!r}")
    if asked.clip is None and recipe.clip is not None:
        raise ValueError(f"resume has clip={recipe.clip!r}, which cannot change to None")
    return recipe


def check_batch_size(request: Request, recipe: Recipe, rows: int) -> None:
    """Raise if a request would change the batch size of a resumed run on so many rows."""
    size = request.recipe.batch_size
    if "batch_size" not in request.chosen or size == "auto":
        return
    if (old := recipe.batch_size) != (rows if size == "full" else min(size, rows)):
        raise ValueError(f"resume has batch_size={old}, which cannot change to {size!r}")


def difference(saved: dict[str, str], digests: dict[str, str]) -> str | None:
    """Name a part that both runs have a digest of, and in which they differ."""
    changed = (part for part in digests if saved.get(part, digests[part]) != digests[part])
    return next(map(_PARTS.get, changed), None)
