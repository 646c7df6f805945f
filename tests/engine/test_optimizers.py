"""The update rules against PyTorch's, over ten steps."""

import numpy as np
import pytest
from cases import assert_close, problem, twins

torch = pytest.importorskip("torch")

# Our options, then PyTorch's optimizer and its options. It has one name for both kinds of decay.
RULES = [
    ({}, "SGD", {}),
    ({"l2": 0.3}, "SGD", {"weight_decay": 0.3}),
    ({"optimizer": "momentum", "l2": 0.3}, "SGD", {"momentum": 0.9, "weight_decay": 0.3}),
    (
        {"optimizer": "momentum", "momentum": 0.5, "nesterov": True},
        "SGD",
        {"momentum": 0.5, "nesterov": True},
    ),
    ({"optimizer": "adam"}, "Adam", {}),
    ({"optimizer": "adam", "l2": 0.3}, "Adam", {"weight_decay": 0.3}),
    (
        {"optimizer": "adam", "weight_decay": 0.3, "betas": (0.8, 0.9), "epsilon": 1e-3},
        "AdamW",
        {"weight_decay": 0.3, "betas": (0.8, 0.9), "eps": 1e-3},
    ),
]
SCHEDULES = {
    "constant": lambda rule: torch.optim.lr_scheduler.ConstantLR(rule, 1),
    "linear": lambda rule: torch.optim.lr_scheduler.LinearLR(rule, 1, 0, total_iters=10),
    "cosine": lambda rule: torch.optim.lr_scheduler.CosineAnnealingLR(rule, 10),
}


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize(("ours", "name", "theirs"), RULES, ids=str)
def test_ten_steps_agree_with_pytorch(ours, name, theirs, batch_size, schedule):
    nets = twins((5, 9, 3), "tanh", "softmax")
    X, Y = problem((5, 3), 10 * batch_size)
    W, b = (
        [torch.tensor(a, requires_grad=True) for a in part] for part in nets[0].get_parameters()
    )
    groups = [{"params": W}, {"params": b, "weight_decay": 0}]
    rule = getattr(torch.optim, name)(groups, lr=0.05, **theirs)
    rates = SCHEDULES[schedule](rule)
    for x, y in zip(np.split(X, 10), np.split(Y, 10), strict=True):
        scores = torch.tanh(torch.tensor(x) @ W[0] + b[0]) @ W[1] + b[1]
        rule.zero_grad()
        torch.nn.functional.cross_entropy(scores, torch.tensor(y)).backward()
        rule.step()
        rates.step()
    expected = [[array.detach().numpy() for array in part] for part in (W, b)]
    for net in nets:
        net.fit(X, Y, 1, 0.05, batch_size, schedule=schedule, shuffle=False, **ours)
        assert_close(net, expected, 1e-12)
