"""JAX: a whole pass as one `jit` over `scan`, with its buffers donated."""

import os
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness import Contender, fastest
from benchmarks.jobs import RATE, Job

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

WIDE = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_enable_fast_math": True}
STEP_BY_STEP = {"xla_disable_hlo_passes": "small-while-loop-hoisting"}
NO_YNNPACK = {"xla_cpu_experimental_ynn_fusion_type": ""}


def candidate_settings(job: Job) -> list[dict[str, Any]]:
    """Return the compiler settings that are worth a trial.

    A flag in `machine.py` lets XLA compile a whole loop into one function, which doubles its speed
    on small steps. It does so only where no product goes to YNNPACK, its matrix library.
    """
    held = "xla_cpu_max_isa" in os.environ["XLA_FLAGS"]  # YNNPACK ignores that flag
    settings = [WIDE | STEP_BY_STEP | (NO_YNNPACK if held else {})]
    if job.batch_size == 1 or job.training_flops * job.batch_size < 2_000_000:
        settings.append(WIDE | NO_YNNPACK)
    if job.training_flops < 20_000:
        settings.append(WIDE | NO_YNNPACK | {"xla_cpu_prefer_vector_width": 256})
    return settings


def scores(parameters: Any, a: jax.Array, activation: Any) -> jax.Array:
    """Return the last layer's sums."""
    *hidden, (last_weights, last_biases) = zip(*parameters, strict=True)
    for weights, biases in hidden:
        a = activation(a @ weights + biases)
    return a @ last_weights + last_biases


def sgd_step(state: Any, row: Any) -> tuple[Any, None]:
    """Take one step on one row."""
    (parameters,), (x, y) = state, row

    def loss(parameters: Any) -> jax.Array:
        return jnp.sum((jax.nn.sigmoid(scores(parameters, x, jax.nn.sigmoid)) - y) ** 2) / 2

    gradients = jax.grad(loss)(parameters)
    return (jax.tree.map(lambda p, g: p - RATE * g, parameters, gradients),), None


def adam_step(state: Any, batch: Any) -> tuple[Any, None]:
    """Take one step on one batch."""
    (parameters, means, squares, step), (X, Y) = state, batch

    def loss(parameters: Any) -> jax.Array:
        return -jnp.sum(Y * jax.nn.log_softmax(scores(parameters, X, jax.nn.relu))) / len(X)

    gradients = jax.grad(loss)(parameters)
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
    squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradients)
    rate, scale = RATE / (1 - 0.9**step), jax.lax.rsqrt(1 - 0.999**step)
    parameters = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v) * scale + 1e-8), parameters, means, squares
    )
    return (parameters, means, squares, step + 1), None


def train(job: Job) -> Contender:
    """Train with whichever compiler settings suit the job."""
    step, data = sgd_step, job.data
    if job.batch_size > 1:
        step, data = adam_step, [rows.reshape(-1, job.batch_size, rows.shape[1]) for rows in data]
    if job.order == "C":  # otherwise, reordering the rows is part of the job
        data = jax.device_put(data)

    def epoch(state: Any, data: Any) -> Any:
        return jax.lax.scan(step, state, data)[0]

    def run(compiled: Any) -> None:
        nonlocal state
        state = jax.block_until_ready(compiled(state, data))

    state = first_state(job)
    variants = [
        jax.jit(epoch, donate_argnums=0, compiler_options=settings).lower(state, data).compile()
        for settings in candidate_settings(job)
    ]
    best = fastest([partial(run, compiled) for compiled in variants])
    state = first_state(job)
    return Contender(best, job.rows, lambda: state[0])


def first_state(job: Job) -> Any:
    """Return the parameters and, for Adam, its two moments and its step count."""
    state = (job.parameters(),)
    if job.batch_size > 1:
        zeros = jax.tree.map(np.zeros_like, job.parameters())
        state += (zeros, zeros, np.ones((), job.dtype))
    return jax.tree.map(jnp.array, state)
