"""Time several contenders on one case, in alternating rounds."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from timeit import timeit
from typing import Any

from pytest_benchmark.fixture import BenchmarkFixture

TURN_SECONDS = 0.01  # a shorter call is repeated until it fills a turn
CASE_SECONDS = 1.2
MIN_ROUNDS = 3

Timer = Callable[[], float]


@dataclass(frozen=True)
class Contender:
    """A call to time, the rows that it handles, and a way to read what it has computed."""

    run: Callable[[], Any]
    rows: int = 1
    result: Callable[[], Any] | None = None


def warm_up(run: Callable[[], Any], timer: Timer) -> float:
    """Get compiling out of the way, and return a first estimate of the seconds per call."""
    seconds = timeit(run, timer=timer, number=1)
    if seconds > CASE_SECONDS:
        return seconds
    seconds = timeit(run, timer=timer, number=1)
    calls = calls_per_turn(seconds)
    return seconds if calls == 1 else timeit(run, timer=timer, number=calls) / calls


def calls_per_turn(seconds: float) -> int:
    """Return how many calls of this length fill a turn."""
    return math.ceil(TURN_SECONDS / max(seconds, 1e-7))


def fastest(variants: list[Callable[[], Any]]) -> Callable[[], Any]:
    """Pick a peer's best settings for the case at hand, by a short trial of each."""
    if len(variants) == 1:
        return variants[0]
    trials = [[warm_up(variant, time.process_time) for variant in variants] for _ in range(2)]
    seconds = [min(trial) for trial in zip(*trials, strict=True)]
    return variants[seconds.index(min(seconds))]


def alternate(
    benchmark: BenchmarkFixture, contenders: dict[str, Contender], timer: Timer
) -> dict[str, float]:
    """Return each contender's seconds per row in its best round.

    pytest-benchmark times the first contender, so its saved runs and comparisons follow fastfc.
    The others take their turns between its rounds.
    """
    first, *others = contenders
    estimates = {name: warm_up(contender.run, timer) for name, contender in contenders.items()}
    calls = {name: calls_per_turn(seconds) for name, seconds in estimates.items()}
    round_seconds = sum(estimates[name] * calls[name] for name in contenders)
    best = dict.fromkeys(contenders, math.inf)

    def time_others() -> None:
        for name in others:
            seconds = timeit(contenders[name].run, timer=timer, number=calls[name])
            best[name] = min(best[name], seconds / calls[name])

    benchmark.pedantic(
        contenders[first].run,
        teardown=time_others,
        iterations=calls[first],
        rounds=max(MIN_ROUNDS, int(CASE_SECONDS / round_seconds)),
    )
    best[first] = benchmark.stats["min"]
    return {name: best[name] / contender.rows for name, contender in contenders.items()}


@cache
def peak_flops(dtype: str, timer: Timer) -> float:
    """Measure the flops per second of a multiply-add loop that touches only registers."""
    from fastfc.engine._loop import multiply_adds

    loop = partial(multiply_adds, dtype, 1_000_000)
    return loop() / min(timeit(loop, timer=timer, number=1) for _ in range(100))
