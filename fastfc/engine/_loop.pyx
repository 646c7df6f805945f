"""The training loop: forward, loss, backward and update, over the primitives of src_c/.

`train` serves every shape, batch size, dtype and optimizer. Per-sample SGD packs a block of rows
and takes them one at a time, and each layer may put off its update (see `Method`). Everything else
takes a batch's rows together and hands the gradient to an optimizer. Small networks take the same
steps in _small.pyx, with their kernels inlined. No loop holds the GIL or allocates, and each can
pause after any step without changing the result.
"""

import os
import threading
from importlib import import_module
from time import perf_counter

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport M_PI, cos, exp, fabs, isfinite, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

cdef object MixedRows
from fastfc._matrices import MixedRows

from .kernels cimport *

cnp.import_array()

include "types.pxi"
include "isa.pxi"
include "memory.pxi"
include "architecture.pxi"
include "validation.pxi"
include "thread_pool.pxi"
include "samples.pxi"
include "layers.pxi"
include "inference.pxi"
include "small_networks.pxi"
include "time_slices.pxi"
include "schedule.pxi"
include "trainer.pxi"


cdef void train(Loop *loop, Py_ssize_t budget) noexcept nogil:
    """Take the steps that are left, or stop after about `budget` rows."""
    cdef Py_ssize_t row
    while loop.step < loop.steps and budget > 0:
        next_rows(loop)
        if loop.per_sample:
            begin_sample(loop)
            prefetch_ahead(loop)
        if loop.pool != NULL and loop.rows.count >= loop.split_rows_from:
            loop.net.pool = NULL
            pool_run(loop.pool, propagate_part, loop)
            loop.net.pool = loop.pool
        else:
            propagate(loop, loop.rows)
        for row in range(loop.rows.first, loop.rows.first + loop.rows.count):
            loop.loss += loop.net.output_layer.losses[row]
        loop.position += loop.rows.count
        loop.left_in_epoch -= loop.rows.count
        budget -= loop.rows.count
        if loop.per_sample:
            update_for_sample(loop, loop.rows.first)
        else:
            update_for_batch(loop, loop.rows)


cdef inline void propagate(Loop *loop, Span rows) noexcept nogil:
    """Take rows forward, compare them with their targets, and take the deltas back."""
    cdef Net *net = &loop.net
    cdef Layer *layer = net.layers
    cdef Py_ssize_t row
    if not loop.per_sample:
        pack(net, rows, loop.packed.first + rows.first, loop.order)
    while layer <= net.last:
        forward(net, layer, rows)
        layer += 1
    layer = net.last
    if net.single:
        net.kernels.output_layer_row(&net.output_layer, rows.first)
    else:
        net.kernels.output_layer(&net.output_layer, rows)
    while layer > net.layers:
        backward(net, layer, rows)
        layer -= 1
    if net.clips or loop.weights:
        for row in range(rows.first, rows.first + rows.count):
            clip_and_weigh(loop, row)


cdef void propagate_part(void *context, int part, int parts) noexcept nogil:
    cdef Loop *loop = <Loop *>context
    cdef Span rows = part_of(loop.rows.count, 1, part, parts)
    propagate(loop, rows)


cdef inline void next_rows(Loop *loop) noexcept nogil:
    """Choose the rows of scratch to work on: the next of a block, or a piece of a batch."""
    if loop.per_sample and scale_is_spent(&loop.net):
        materialize_all(&loop.net)
        loop.packed.count = loop.position - loop.packed.first  # the block's products are stale
    if loop.position == loop.packed.first + loop.packed.count:
        if loop.left_in_epoch == 0:
            loop.left_in_epoch = loop.epoch_rows
        loop.packed = Span(loop.position, min(loop.net.capacity, loop.left_in_epoch))
        if loop.per_sample:
            begin_block(loop)
        else:
            begin_piece(loop)
    loop.rows = Span(loop.position - loop.packed.first, 1 if loop.per_sample else loop.packed.count)


cdef inline void number_rows(Loop *loop) noexcept nogil:
    """Tell dropout which row comes first in scratch."""
    cdef uint32_t first = <uint32_t>(loop.rows_before + loop.position)
    loop.net.dropout.first_row = loop.net.hidden_dropout.first_row = first


cdef void begin_block(Loop *loop) noexcept nogil:
    cdef Net *net = &loop.net
    if net.layers.method == LATE:  # it packs its own rows as it goes
        loop.packed.count = loop.left_in_epoch
        return
    number_rows(loop)
    pack(net, Span(0, loop.packed.count), loop.position, loop.order)
    if net.layers.method == BLOCKED:
        multiply_block(net, Span(0, loop.packed.count))


cdef inline void begin_piece(Loop *loop) noexcept nogil:
    cdef Py_ssize_t batch_rows = min(loop.batch_size, loop.left_in_epoch)
    number_rows(loop)
    loop.packed.count = min(loop.packed.count, loop.batch_size - loop.rows_in_batch)
    if loop.rows_in_batch == 0:
        loop.net.output_layer.gain = loop.scale[loop.step] / batch_rows
        if not loop.lanes:
            transpose_weights(&loop.net)


cdef void clip_and_weigh(Loop *loop, Py_ssize_t row) noexcept nogil:
    """Clip a row's gradient, then apply its sample weight: both are a factor on its deltas."""
    cdef Net *net = &loop.net
    cdef double weight = loop.weights[loop.order[loop.packed.first + row]] if loop.weights else 1
    cdef double factor = 1 if loop.per_sample else weight  # a lone sample's is in the gain
    cdef Py_ssize_t i
    net.output_layer.losses[row] *= weight
    if net.clips:
        factor *= clip_factor(loop, gradient_squared_norm(net, row))
    if factor != 1:
        for i in range(net.last - net.layers + 1):
            net.kernels.rescale(&net.layers[i].delta, row, factor)


cdef inline void update_for_sample(Loop *loop, Py_ssize_t row) noexcept nogil:
    """SGD: bias -= rate * delta, and W = decay * W - rate * input^T delta, now or later."""
    cdef Net *net = &loop.net
    cdef Layer *layer = net.layers
    net.scale = loop.next_scale
    if net.look_ups:
        add_table_gradient(net, &net.table, Span(row, 1))
    while layer <= net.last:
        net.kernels.add_row(&layer.bias, &layer.delta, row, net.scale)
        layer.pending = Span(0, row + 1) if layer.method == BLOCKED else Span(row, 1)
        if layer.method == DIRECT or row + 1 == loop.packed.count:
            flush(net, layer)
        layer += 1
    if loop.left_in_epoch == 0:  # so that n calls of one epoch equal one call of n
        materialize_all(net)
    loop.step += 1


cdef void materialize_all(Net *net) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(net.last - net.layers + 1):
        materialize(net, net.layers + i)
    net.scale = 1


cdef void update_for_batch(Loop *loop, Span rows) noexcept nogil:
    """Add the rows' gradients to their batch's sums, or take the step if they complete it."""
    cdef Net *net = &loop.net
    cdef Layer *layer = net.last
    cdef bint summed, earlier = loop.rows_in_batch > 0
    cdef bint complete = count_piece(loop)
    while layer >= net.layers:
        summed = not complete or looks_up(net, layer)
        if summed:
            accumulate(loop, layer, rows)
        if complete:
            net.optimizer.sums = loop.sums if earlier or summed else NULL
            step_layer(loop, layer, Span(0, 0) if summed else rows)
        layer -= 1


cdef inline bint count_piece(Loop *loop) noexcept nogil:
    """Count the rows in hand. If they complete their batch, set the optimizer, and say so."""
    cdef Optimizer *optimizer = &loop.net.optimizer
    loop.rows_in_batch += loop.rows.count
    if loop.rows_in_batch < loop.batch_size and loop.left_in_epoch > 0:
        return False
    if loop.squared_norms:
        loop.squared_norms[loop.step] = weights_squared_norm(&loop.net)
    optimizer.rate, optimizer.epsilon = loop.rate[loop.step], loop.epsilon[loop.step]
    optimizer.keep, optimizer.penalty = loop.keep[loop.step], loop.penalty[loop.step]
    loop.rows_in_batch = 0
    loop.step += 1
    return True


cdef void accumulate(Loop *loop, Layer *layer, Span rows) noexcept nogil:
    """sums += the rows' gradient"""
    cdef Net *net = &loop.net
    cdef Optimizer optimizer = net.optimizer
    cdef Layer sums = layer[0]
    cdef View table = rebased(net.table, optimizer.parameters, loop.sums)
    sums.weights = rebased(layer.weights, optimizer.parameters, loop.sums)
    sums.bias = rebased(layer.bias, optimizer.parameters, loop.sums)
    net.optimizer = loop.adder
    parallel_for(step_weights, net, &sums, rows, EITHER_WAY)
    net.kernels.optimizer_step(&sums.bias, &loop.ones, &sums.delta, rows, &net.optimizer)
    net.optimizer = optimizer
    if looks_up(net, layer):
        add_table_gradient(net, &table, rows)


cdef inline void step_layer(Loop *loop, Layer *layer, Span rows) noexcept nogil:
    """Take the optimizer's step, on the rows' gradient and any sums."""
    cdef Net *net = &loop.net
    cdef Optimizer for_bias = net.optimizer
    if rows.count:
        parallel_for(step_weights, net, layer, rows, EITHER_WAY)
    else:  # all is in the sums, with the gradient of the table
        net.kernels.optimizer_step(&layer.stored, &layer.input, &layer.delta, rows, &net.optimizer)
    for_bias.keep, for_bias.penalty = 1, 0
    net.kernels.optimizer_step(&layer.bias, &loop.ones, &layer.delta, rows, &for_bias)
