"""The kinds of column. A new kind is a file here, and an entry in `KINDS`."""

from fastfc.tables.columns.base import Column, ColumnSurvey
from fastfc.tables.columns.category import Category
from fastfc.tables.columns.date import Date
from fastfc.tables.columns.number import Number

KINDS: tuple[type[Column], ...] = (Category, Date, Number)  # the first that fits is taken

__all__ = ["KINDS", "Category", "Column", "ColumnSurvey", "Date", "Number"]
