"""The `race` fixture, the `--isa` option and the printed tables. Nothing here loads NumPy."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture
from pytest_benchmark.utils import load_timer

from benchmarks import machine
from benchmarks.harness import Contender, alternate, peak_flops
from benchmarks.tables import Result, Table, by_table, markdown

RESULTS: list[Result] = []


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add --isa."""
    parser.addoption(
        "--isa",
        choices=list(machine.ENVIRONMENTS),
        default="native",
        help="hold fastfc and its peers to this instruction set",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Hold the process, and let our tables stand in for pytest-benchmark's."""
    machine.hold(config.getoption("isa"))
    config.option.benchmark_quiet = True


@pytest.fixture
def race(benchmark: BenchmarkFixture, pytestconfig: pytest.Config) -> Callable[..., None]:
    """Return a function that times contenders, fastfc first, and adds a line to a table.

    Each contender comes as a function that builds it. Given the `flops` in a row, the line also
    has the first contender's share of the peak for `dtype`.
    """
    timer = load_timer(pytestconfig.getoption("benchmark_timer")).target

    def run(
        table: Table,
        case: object,
        builders: dict[str, Callable[[], Contender]],
        flops: int | None = None,
        dtype: str = "float64",
    ) -> None:
        first, contenders = next(iter(builders)), {}
        for name, build in builders.items():
            try:
                contenders[name] = build()
            except ModuleNotFoundError:
                if name == first:
                    raise
        seconds = dict.fromkeys(builders) | alternate(benchmark, contenders, timer)
        share = flops / seconds[first] / peak_flops(dtype, timer) if flops else None
        RESULTS.append(Result(table, str(case), seconds, share))
        benchmark.extra_info.update(asdict(RESULTS[-1]))

    return run


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Print the tables."""
    for results in by_table(RESULTS).values():
        terminalreporter.write_line(f"\n{markdown(results)}")
