"""PyTorch: eager autograd and its fused optimizers."""

import torch
from torch.nn import functional

from benchmarks.harness import Contender
from benchmarks.jobs import RATE, Job

torch.set_num_threads(1)


def train(job: Job) -> Contender:
    """Train on batches that are cut beforehand, without the overhead of modules or a loader."""
    weights, biases = (
        [torch.from_numpy(array).requires_grad_() for array in arrays]
        for arrays in job.parameters()
    )
    X, Y = map(torch.from_numpy, job.data)
    if job.batch_size == 1:
        activation, loss, rule = torch.sigmoid_, squared_loss, torch.optim.SGD
    else:
        activation, loss, rule = torch.relu_, functional.cross_entropy, torch.optim.Adam
        Y = Y.argmax(dim=1)
    optimizer = rule(weights + biases, lr=RATE, fused=True)
    batches = list(zip(X.split(job.batch_size), Y.split(job.batch_size), strict=True))

    def run() -> None:
        torch.set_flush_denormal(True)  # as JAX and fastfc do
        for a, y in batches:
            for W, b in zip(weights[:-1], biases, strict=False):
                a = activation(torch.addmm(b, a, W))
            optimizer.zero_grad()
            loss(torch.addmm(biases[-1], a, weights[-1]), y).backward()
            optimizer.step()
        torch.set_flush_denormal(False)

    trained = [W.detach() for W in weights], [b.detach() for b in biases]
    return Contender(run, job.rows, lambda: trained)


def squared_loss(scores: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Return half the squared error of sigmoid outputs."""
    return functional.mse_loss(scores.sigmoid_(), y, reduction="sum") / 2
