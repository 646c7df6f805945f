"""FANN 2.2 in double precision, through ctypes. A whole pass is one call."""

import ctypes
import ctypes.util
import weakref
from ctypes import POINTER, c_double, c_float, c_int, c_uint, c_void_p
from itertools import pairwise

import numpy as np

from benchmarks.harness import Contender
from benchmarks.jobs import RATE, Job

if not (path := ctypes.util.find_library("doublefann")):
    raise ModuleNotFoundError("libdoublefann is not installed", name="doublefann")
fann = ctypes.CDLL(path)

SIGMOID, INCREMENTAL, LINEAR_ERROR = 3, 0, 0
ERROR_FIELDS = [("errno", c_int), ("error_log", c_void_p), ("error_text", c_void_p)]


class Network(ctypes.Structure):
    """The start of `struct fann`. FANN's own setter searches all the weights for each one."""

    _fields_ = (
        *ERROR_FIELDS,
        ("rates", c_float * 3),
        ("kind", c_int),
        ("layers", c_void_p * 2),
        ("counts", c_uint * 3),
        ("weights", POINTER(c_double)),
    )


class Rows(ctypes.Structure):
    """`struct fann_train_data`."""

    _fields_ = (*ERROR_FIELDS, ("counts", c_uint * 3), ("X", c_void_p), ("Y", c_void_p))


fann.fann_create_standard_array.restype = POINTER(Network)


def layer_views(network: Network, sizes: list[int]) -> list[np.ndarray]:
    """View each layer as (fan_in + 1, fan_out), with the biases in the last row."""
    shapes = [(fan_out, fan_in + 1) for fan_in, fan_out in pairwise(sizes)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    layers = np.split(np.ctypeslib.as_array(network.weights, (ends[-1],)), ends[:-1])
    return [layer.reshape(shape).T for layer, shape in zip(layers, shapes, strict=True)]


def train(job: Job) -> Contender:
    """Train per sample. FANN's sigmoid, at its default steepness, is the usual one."""
    sizes = job.sizes
    network = fann.fann_create_standard_array(len(sizes), (c_uint * len(sizes))(*sizes))
    fann.fann_set_activation_function_hidden(network, SIGMOID)
    fann.fann_set_activation_function_output(network, SIGMOID)
    fann.fann_set_training_algorithm(network, INCREMENTAL)
    fann.fann_set_train_error_function(network, LINEAR_ERROR)
    fann.fann_set_learning_rate(network, c_float(RATE))
    layers = layer_views(network.contents, sizes)
    for layer, W, b in zip(layers, *job.parameters(), strict=True):
        layer[:-1], layer[-1] = W, b
    addresses = [array.ctypes.data + array.strides[0] * np.arange(job.rows) for array in job.data]

    def run() -> None:
        X, Y = (array.ctypes.data for array in addresses)
        rows = Rows(counts=(job.rows, sizes[0], sizes[-1]), X=X, Y=Y)
        fann.fann_train_epoch(network, ctypes.byref(rows))

    trained = [layer[:-1] for layer in layers], [layer[-1] for layer in layers]
    contender = Contender(run, job.rows, lambda: trained)
    weakref.finalize(contender, fann.fann_destroy, network)
    return contender
