"""Choose which twin of a kernel runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from types import ModuleType

import torch
from torch import Tensor

# numba's own thread pool, which it uses where there is no OpenMP, aborts on a second caller.
NUMBA_POOL = Lock()


def backend(kernel: str, *inputs: Tensor) -> ModuleType:
    """The module of the package `kernel` that suits these inputs."""
    device = inputs[0].device.type
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
        name = "reference"  # the only one with gradients
    elif os.environ.get("TRITON_INTERPRET") == "1" or (device == "cuda" and find_spec("triton")):
        name = "gpu"
    else:
        name = "cpu" if device == "cpu" else "reference"
    return import_module(f"{kernel}.{name}")
