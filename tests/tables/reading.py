"""Settling a reader without training a model."""

import pickle
from functools import reduce

import numpy as np

from fastfc.tables.reader import READER, fit_reader
from fastfc.tables.survey import Survey, survey
from fastfc.tables.table import read_table


def reader_of(*chunks, **options):
    """Return the reader of some chunks, as it is after Dask's pickling and a file."""
    surveys = [pickle.loads(pickle.dumps(survey(read_table(X, **options)))) for X in chunks]
    return READER.read(READER.write(fit_reader(reduce(Survey.merge, surveys))), "reader")


def reader_for(*chunks):
    """Return the reader of one column, "c"."""
    return reader_of(*({"c": values} for values in chunks))


def read(values, reader=None):
    """Return a column's first prepared number, which must not depend on the rows beside it."""
    reader = reader or reader_for(values)
    together = reader.read({"c": values})
    for row, value in list(enumerate(values))[:: len(values) // 5 + 1]:
        np.testing.assert_array_equal(reader.read({"c": value})[0], together[row])
    return together[:, 0]
