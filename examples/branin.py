"""The Branin function, whose least value is 0.398."""

import torch
from botorch.test_functions import Branin


def objective(params: dict[str, float]) -> float:
    return float(Branin()(torch.tensor([params["x"], params["y"]])))
