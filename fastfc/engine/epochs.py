"""The epochs of `Network.fit`: the order of the rows, and pauses for the monitor."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array

from .session import Session

if TYPE_CHECKING:
    from .base import BaseNetwork

ROWS_AT_ONCE = 1 << 13  # short epochs are loaded together, so that Python's share stays small


class Monitor:
    """Records the loss and the error rate on the training rows and on test rows."""

    def __init__(
        self, network: "BaseNetwork", train: tuple, test: Any, every: int, threads: int | str
    ) -> None:
        self.network, self.every, self.threads = network, every, threads
        self.history: dict[str, list[float]] = {}
        self.sets = {} if test is None or test is False else {"train": train}
        if self.sets and test is not True:
            if not isinstance(test, tuple | list) or len(test) != 2:
                raise TypeError(f"monitor must be a pair (X, Y) or True, not {type(test).__name__}")
            self.sets["test"] = network._examples(test[0], test[1], None, "monitor's ")
            checks.finite("monitor's X", self.sets["test"][0], network.dtype)

    def record(self, session: Session, step: int) -> None:
        """Add a record of the session's present state."""
        session.publish()
        self.history.setdefault("step", []).append(step)
        for name, (X, Y, weights) in self.sets.items():
            try:
                scores = self.network.evaluate(X, Y, weights, self.threads)
            except ValueError:
                if step:  # these rows passed at step 0, so the weights are at fault
                    session.fail()
                raise
            for score, value in scores.items():
                self.history.setdefault(f"{name}_{score}", []).append(value)


def run_epochs(
    session: Session, rows: Array, steps: int, random: np.random.Generator | None, monitor: Monitor
) -> None:
    """Take `steps` steps through `rows`, epoch after epoch, shuffled if `random` is given."""
    batch_size = session.options.batch_size
    per_epoch = -(-len(rows) // batch_size)
    if monitor.sets:
        monitor.record(session, 0)
    done = 0
    while done < steps:
        epochs = max(1, min((steps - done) // per_epoch, ROWS_AT_ONCE // len(rows)))
        order = rows[None] if epochs == 1 else np.tile(rows, (epochs, 1))
        if random is not None:
            order = random.permuted(order, axis=1)
        end = min(done + epochs * per_epoch, steps)
        session.load(order[:, : (end - done) * batch_size], (done / steps, end / steps))
        while done < end:
            pause = min(done + monitor.every - done % monitor.every, steps) if monitor.sets else end
            session.advance(min(pause, end) - done)
            done = min(pause, end)
            if monitor.sets and done == pause:
                monitor.record(session, done)
