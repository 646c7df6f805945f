"""The kinds of column. A new kind is a file here, and an entry in `KINDS`."""

from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey
from fastfc.tables.columns.category import Category
from fastfc.tables.columns.date import Date
from fastfc.tables.columns.duration import Duration
from fastfc.tables.columns.empty import Empty
from fastfc.tables.columns.number import Number
from fastfc.tables.columns.vector import Vector
from fastfc.tables.columns.words import Words
from fastfc.tables.tally import Counts, Tally

__all__ = [
    *("KINDS", "Column", "ColumnSurvey", "settle_column", "survey_column"),
    *("Category", "Date", "Duration", "Empty", "Number", "Vector", "Words"),
]

# A column is of the first kind that its values fit.
KINDS: tuple[type[Column], ...] = (Empty, Vector, Date, Duration, Number, Words, Category)
_MANY_VALUES = 1000  # are counted only if they may turn out to be levels or sentences


def survey_column(cells: Cells) -> ColumnSurvey:
    """Gather what each kind needs to know of some cells."""
    distinct = cells.filled if cells.values is None else len(cells.used)
    survey = ColumnSurvey(cells.filled, {}, {}, distinct, cells.declared)
    if not cells.declared:
        survey.shapes, survey.examples = cells.shapes
        found = ((kind.kind, kind.survey(cells)) for kind in KINDS)
        survey.evidence = {kind: evidence for kind, evidence in found if evidence is not None}
    certain = distinct > _MANY_VALUES and any(kind.is_certain(survey) for kind in KINDS)
    if cells.values is not None and not certain:
        counts = Counts(cells.values.spelled, cells.used, cells.counts[cells.used])
        survey.tally = Tally((counts,), cells.filled)
    return survey


def settle_column(survey: ColumnSurvey, linear: bool) -> Column:
    """Return the column that all the training values call for."""
    kinds = [Category] if survey.declared else KINDS
    return next(filter(None, (kind.settle(survey, linear) for kind in kinds)))
