"""scikit-learn's multilayer perceptron, one row at a time."""

from functools import partial

from sklearn.neural_network import MLPRegressor

from benchmarks.harness import Contender
from benchmarks.jobs import RATE, Job


def train(job: Job) -> Contender:
    """Train per sample. Squared loss comes only with identity outputs, which is less work."""
    model = MLPRegressor(
        hidden_layer_sizes=job.sizes[1:-1],
        activation="logistic",
        solver="sgd",
        alpha=0,
        batch_size=1,
        learning_rate_init=RATE,
        momentum=0,
        nesterovs_momentum=False,
        shuffle=False,
    )
    model.partial_fit(*job.head(1).data)
    model.coefs_, model.intercepts_ = job.parameters()
    run = partial(model.partial_fit, *job.data)
    return Contender(run, job.rows, lambda: (model.coefs_, model.intercepts_))
