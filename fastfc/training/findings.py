"""What the trial found out about the data."""

from dataclasses import dataclass

from fastfc import _validation as checks
from fastfc.storage.schema import INTEGER, NUMBER, TEXT, Record

# The kinds of data, each of which has a recipe of its own.
PATTERNS = ("ordinary", "intricate", "smooth", "linear")


@dataclass(frozen=True)
class Findings:
    """The result of the trial that was adopted.

    Attributes:
        pattern: "intricate" data needed a long trial, and a "smooth" or a "linear" model clearly
            beat the ordinary network.
        rows: how many were held out.
        relative_loss: the loss on them, over that of a constant.
        noise: the part of that which the members cannot be expected to learn either.
        stand_ins: about how many columns matter and overlap, or 0 if that was not measured.
        score: their accuracy, or root-mean-square error in the user's units; otherwise NaN.
        constant_score: the same for a constant.
    """

    pattern: str
    rows: int
    relative_loss: float
    noise: float
    stand_ins: float
    score: float
    constant_score: float

    def __post_init__(self) -> None:
        checks.choice("pattern", self.pattern, PATTERNS)


FINDINGS = Record(
    Findings,
    pattern=TEXT,
    rows=INTEGER,
    relative_loss=NUMBER,
    noise=NUMBER,
    stand_ins=NUMBER,
    score=NUMBER,
    constant_score=NUMBER,
)
