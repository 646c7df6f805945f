"""The loops for small networks, whose kernels would spend their time in calls and in memory.

setup.py compiles this file once for each instruction set and dtype, with the primitives of
src_c/registers.h inlined. A layer is taken a strip at a time, and the strip's width is a constant.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from .kernels cimport *
from .registers cimport *

include "types.pxi"
include "views.pxi"
include "samples.pxi"
include "whole_step.pxi"
include "lanes.pxi"

whole_steps = PyCapsule_New(<void *>take_whole_steps, NULL, NULL)
piece_in_lanes = PyCapsule_New(<void *>take_piece_in_lanes, NULL, NULL)
lane_rows = LANE_GROUPS * LANES
