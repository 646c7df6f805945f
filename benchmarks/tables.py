"""Turn measurements into Markdown tables."""

from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

UNITS = {"µs": 1e6, "ms": 1e3, "s": 1.0}


@dataclass(frozen=True)
class Table:
    """What a table says besides its figures.

    Each of `speedups` is a column: its heading, then the contender and the rival to compare.
    A rival of None is the fastest of all the others.
    """

    name: str
    title: str
    unit: str = "µs"
    per: str = "row"
    speedups: dict[str, tuple[str, str | None]] = field(
        default_factory=lambda: {"vs fastest peer": ("fastfc", None)}
    )


@dataclass(frozen=True)
class Result:
    """One line of a table. A contender whose library is missing has None for its seconds."""

    table: Table
    case: str
    seconds: dict[str, float | None]
    share_of_peak: float | None = None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Result:
        """Undo `dataclasses.asdict`."""
        return cls(**fields | {"table": Table(**fields["table"])})

    def speedup(self, contender: str, rival: str | None) -> float | None:
        """Return how many times as fast as the rival the contender is, if both ran."""
        names = [rival] if rival else self.seconds.keys() - {contender}
        rivals = [seconds for name in names if (seconds := self.seconds.get(name))]
        own = self.seconds.get(contender)
        return min(rivals) / own if rivals and own else None


def by_table(results: list[Result]) -> dict[str, list[Result]]:
    """Group results by their table's name, keeping their order."""
    tables: dict[str, list[Result]] = {}
    for result in results:
        tables.setdefault(result.table.name, []).append(result)
    return tables


def three_digits(value: float) -> str:
    """Write a number with three significant digits or more, and no exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _cells(values: list[float | None], write: Any, absent: str = "") -> list[str]:
    """Write a column, with a geometric mean at its foot if no case is absent."""
    cells = [absent if value is None else write(value) for value in values]
    return [*cells, "" if None in values else write(geometric_mean(values))]


def markdown(results: list[Result]) -> str:
    """Write one table under its caption."""
    table = results[0].table
    columns = {"case": [*(result.case for result in results), "geometric mean"]}
    for name in dict.fromkeys(name for result in results for name in result.seconds):
        times = [result.seconds.get(name) for result in results]
        columns[name] = _cells(times, lambda t: three_digits(t * UNITS[table.unit]), "missing")
    for heading, pair in table.speedups.items():
        ratios = [result.speedup(*pair) for result in results]
        columns[heading] = _cells(ratios, lambda ratio: f"{three_digits(ratio)}x")
    if any(shares := [result.share_of_peak for result in results]):
        columns["share of peak"] = _cells(shares, "{:.0%}".format)
    return f"{table.title}, in {table.unit} per {table.per}:\n\n{grid(columns)}"


def grid(columns: dict[str, list[str]]) -> str:
    """Lay out cells under their headings: the first column to the left, the others to the right."""
    padded = []
    for heading, cells in columns.items():
        width = max(map(len, [heading, *cells]))
        pad, rule = (str.rjust, "-" * (width - 1) + ":") if padded else (str.ljust, "-" * width)
        padded.append([pad(cell, width) for cell in (heading, rule, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))
