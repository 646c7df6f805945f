# What the table encoding borrows from the engine.

from .kernels cimport Kernels


cdef const Kernels *kernels_for(dtype) except NULL
