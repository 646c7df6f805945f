"""The training loop: forward, loss, backward and update, over the primitives of src_c/.

One loop serves every batch size, dtype and optimizer. Per-sample SGD stages a block of rows and
takes them one at a time, and each layer may put off its update (see `Method`). Everything else
takes a batch's rows together and hands the gradient to an update rule. The loop holds no GIL,
allocates nothing, and can pause after any step without changing the result.
"""

import os
import threading
from time import perf_counter

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from .kernels cimport *

cnp.import_array()

include "types.pxi"
include "isa.pxi"
include "memory.pxi"
include "architecture.pxi"
include "screens.pxi"
include "team.pxi"
include "layers.pxi"
include "inference.pxi"
include "pace.pxi"
include "trainer.pxi"


cdef void train(Run *run, Py_ssize_t budget) noexcept nogil:
    """Take the steps that are left, or stop after about `budget` rows."""
    cdef Py_ssize_t row
    while run.step < run.steps and budget > 0:
        if run.per_sample:
            begin_sample(run)
        next_rows(run)
        if run.team != NULL and run.rows.count >= run.split_rows_from:
            run.net.team = NULL
            team_run(run.team, propagate_share, run)
            run.net.team = run.team
        else:
            propagate(run, run.rows)
        for row in range(run.rows.first, run.rows.first + run.rows.count):
            run.loss += run.net.finish.losses[row]
        run.position += run.rows.count
        run.left_in_epoch -= run.rows.count
        budget -= run.rows.count
        if run.per_sample:
            update_for_sample(run, run.rows.first)
        else:
            update_for_batch(run, run.rows)


cdef inline void propagate(Run *run, Span rows) noexcept nogil:
    """Take rows forward, compare them with their targets, and take the deltas back."""
    cdef Net *net = &run.net
    cdef Layer *layer = net.layers
    cdef Py_ssize_t row
    if not run.per_sample:
        stage(net, rows, run.staged.first + rows.first, run.order)
    while layer <= net.last:
        forward(net, layer, rows)
        layer += 1
    layer = net.last
    if net.single:
        net.kernels.finish_row(&net.finish, rows.first)
    else:
        net.kernels.finish(&net.finish, rows)
    while layer > net.layers:
        backward(net, layer, rows)
        layer -= 1
    if run.clip or run.weights:
        for row in range(rows.first, rows.first + rows.count):
            weigh(run, row)


cdef void propagate_share(void *context, int part, int parts) noexcept nogil:
    cdef Run *run = <Run *>context
    cdef Span rows = share(run.rows.count, 1, part, parts)
    propagate(run, rows)


cdef inline void next_rows(Run *run) noexcept nogil:
    """Choose the rows of scratch to work on: the next of a block, or a piece of a batch."""
    cdef Net *net = &run.net
    if run.position == run.staged.first + run.staged.count:
        if run.left_in_epoch == 0:
            run.left_in_epoch = run.epoch_rows
        run.staged = Span(run.position, min(net.capacity, run.left_in_epoch))
        net.first_row = <uint32_t>(run.rows_before + run.position)
        if run.per_sample:
            stage(net, Span(0, run.staged.count), run.position, run.order)
            if net.layers.method == BLOCKED:
                look_ahead(net, Span(0, run.staged.count))
        else:
            run.staged.count = min(run.staged.count, run.batch_size - run.rows_in_batch)
            if run.rows_in_batch == 0:
                net.finish.gain = run.scale[run.step] / min(run.batch_size, run.left_in_epoch)
                flip_weights(net)
    run.rows = Span(run.position - run.staged.first, 1 if run.per_sample else run.staged.count)


cdef void weigh(Run *run, Py_ssize_t row) noexcept nogil:
    """Clip a row's gradient, then apply its sample weight: both are a factor on its deltas."""
    cdef Net *net = &run.net
    cdef double weight = run.weights[run.order[run.staged.first + row]] if run.weights else 1
    cdef double factor = weight, square = 0, bound = run.clip * fabs(net.finish.gain)
    cdef Py_ssize_t i, count = net.last - net.layers + 1
    net.finish.losses[row] *= weight
    if run.clip:
        for i in range(count):
            square += gradient_square(net, net.layers + i, row)
        if square > bound * bound:
            factor *= bound / sqrt(square)
    if factor != 1:
        for i in range(count):
            net.kernels.rescale(&net.layers[i].delta, Span(row, 1), factor)


cdef inline void begin_sample(Run *run) noexcept nogil:
    """Have the sample's deltas come out as the very change to the stored weights."""
    cdef Net *net = &run.net
    cdef double decay = run.keep[run.step] - run.rate[run.step] * run.penalty[run.step]
    if fabs(net.scale) < 1e-6:  # the stored weights must not grow without bound
        settle_all(net)
        run.staged.count = run.position - run.staged.first  # the block's products are out of date
    if run.left_in_epoch > net.capacity:
        fetch_row(net, run.order[run.position + net.capacity])
    run.next_scale = net.scale * decay
    net.finish.scale = net.scale
    net.finish.gain = -run.rate[run.step] * run.scale[run.step] / run.next_scale


cdef inline void update_for_sample(Run *run, Py_ssize_t row) noexcept nogil:
    """SGD: bias -= rate * delta, and W = decay * W - rate * input^T delta, now or later."""
    cdef Net *net = &run.net
    cdef Layer *layer = net.layers
    net.scale = run.next_scale
    while layer <= net.last:
        net.kernels.add_row(&layer.bias, &layer.delta, row, net.scale)
        layer.pending = Span(0, row + 1) if layer.method == BLOCKED else Span(row, 1)
        if layer.method == DIRECT or row + 1 == run.staged.count:
            flush(net, layer)
        layer += 1
    if run.left_in_epoch == 0:  # so that n calls of one epoch equal one call of n
        settle_all(net)
    run.step += 1


cdef void settle_all(Net *net) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(net.last - net.layers + 1):
        settle(net, net.layers + i)
    net.scale = 1


cdef void update_for_batch(Run *run, Span rows) noexcept nogil:
    """Add the rows' gradients to their batch's sums, or apply the rule if they complete it."""
    cdef Net *net = &run.net
    cdef Rule *rule = &net.rule
    cdef Layer *layer = net.last
    cdef bint earlier = run.rows_in_batch > 0
    run.rows_in_batch += rows.count
    cdef bint complete = run.rows_in_batch == run.batch_size or run.left_in_epoch == 0
    if run.squares:
        run.squares[run.step] = weights_square(net)
    rule.rate, rule.epsilon = run.rate[run.step], run.epsilon[run.step]
    while layer >= net.layers:
        if not complete or layer.nonzeros:
            accumulate(run, layer[0], rows)
        if complete:
            rule.sums = run.sums if earlier or layer.nonzeros else NULL
            apply_rule(run, layer, Span(0, 0) if layer.nonzeros else rows)
        layer -= 1
    if complete:
        run.rows_in_batch = 0
        run.step += 1


cdef void accumulate(Run *run, Layer layer, Span rows) noexcept nogil:
    cdef Net *net = &run.net
    cdef Rule rule = net.rule
    layer.weights = moved(layer.weights, net.rule.parameters, run.sums)
    layer.bias = moved(layer.bias, net.rule.parameters, run.sums)
    net.rule.optimizer, net.rule.rate, net.rule.penalty, net.rule.keep = 0, -1, 0, 1  # SGD adds
    net.rule.parameters, net.rule.sums = run.sums, NULL
    spread(add_gradient if layer.nonzeros else descend_weights, net, &layer, rows, EITHER_WAY)
    net.kernels.descend(&layer.bias, &run.ones, &layer.delta, rows, &net.rule)
    net.rule = rule


cdef inline void apply_rule(Run *run, Layer *layer, Span rows) noexcept nogil:
    cdef Net *net = &run.net
    net.rule.keep, net.rule.penalty = run.keep[run.step], run.penalty[run.step]
    spread(descend_weights, net, layer, rows, EITHER_WAY)
    net.rule.keep, net.rule.penalty = 1, 0
    net.kernels.descend(&layer.bias, &run.ones, &layer.delta, rows, &net.rule)
