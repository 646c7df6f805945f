"""The epochs of `Network.fit`: the order of the rows, and pauses for the monitor."""

from collections.abc import Callable

import numpy as np

from fastfc._typing import Array

from .session import Examples, Session

ROWS_AT_ONCE = 1 << 13  # short epochs are loaded together, so that Python's share stays small


class Monitor:
    """Records what `evaluate` says of each named set of rows, every so many steps."""

    def __init__(
        self, evaluate: Callable[..., dict[str, float]], sets: dict[str, Examples], every: int
    ) -> None:
        self.evaluate, self.sets, self.every = evaluate, sets, every
        self.history: dict[str, list[float]] = {}

    def follow(self, session: Session, done: int, end: int, last: int) -> None:
        """Take the session from step `done` to `end`, pausing for each record that is due."""
        while done < end:
            due = min(done + self.every - done % self.every, last)
            session.advance(min(due, end) - done)
            done = min(due, end)
            if done == due:
                self.record(session, done)

    def record(self, session: Session, step: int) -> None:
        """Add a record of the session's present state."""
        session.publish()
        self.history.setdefault("step", []).append(step)
        for name, examples in self.sets.items():
            try:
                scores = self.evaluate(*examples)
            except ValueError:
                if step:  # these rows passed at step 0, so the weights are at fault
                    session.fail()
                raise
            for score, value in scores.items():
                self.history.setdefault(f"{name}_{score}", []).append(value)


def run_epochs(
    session: Session,
    rows: Array,
    steps: int,
    random: np.random.Generator | None,
    monitor: Monitor | None,
) -> None:
    """Take `steps` steps through `rows`, epoch after epoch, shuffled if `random` is given."""
    batch_size = session.options.batch_size
    per_epoch = -(-len(rows) // batch_size)
    if monitor:
        monitor.record(session, 0)
    done = 0
    while done < steps:
        epochs = max(1, min((steps - done) // per_epoch, ROWS_AT_ONCE // len(rows)))
        order = rows[None] if epochs == 1 else np.tile(rows, (epochs, 1))
        if random is not None:
            order = random.permuted(order, axis=1)
        end = min(done + epochs * per_epoch, steps)
        order = order[:, : (end - done) * batch_size]
        session.load(order, (done / steps, end / steps), copy=False)
        if monitor:
            monitor.follow(session, done, end, steps)
        else:
            session.advance()
        done = end
