# cython: language_level=3
"""The loops over a column's cells.

Text is kept as UTF-8 in `Texts`, each distinct text once, and becomes Python objects only on
request. Python decides how a kind of text is read; these loops apply that decision to each text.
"""

import numpy as np

cimport numpy as cnp
from cpython.conversion cimport PyOS_string_to_double
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport NAN, isinf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, strcmp

cnp.import_array()

include "texts.pxi"
include "factorize.pxi"
include "shapes.pxi"
include "terms.pxi"
include "records.pxi"
include "interleave.pxi"
