"""Choose which twin of a kernel runs."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from types import ModuleType

import numba
import torch
from torch import Tensor

# Runs a twin on a small input, always the same, on this device.
type Trial = Callable[[ModuleType, torch.device], object]

# numba's own thread pool, which it uses where there is no OpenMP, aborts on a second caller.
NUMBA_POOL = Lock()


@contextmanager
def numba_threads() -> Iterator[None]:
    """Let a parallel numba kernel have as many threads as torch has in the calling thread."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # numba's start resets the OpenMP that both share.
        torch.set_num_threads(threads)
    with NUMBA_POOL if numba.threading_layer() == "workqueue" else nullcontext():
        yield


def out_of_memory(error: BaseException) -> bool:
    """Only torch's CUDA allocator has a class for this. cuBLAS, cuDNN and Metal have words."""
    signs = "out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED"
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


@cache
def trusted(kernel: str, trial: Trial, device: torch.device) -> bool:
    """Whether Triton builds this kernel here, and it agrees with the reference."""
    expected = trial(import_module(f"{kernel}.reference"), torch.device("cpu"))
    try:
        actual = trial(import_module(f"{kernel}.gpu"), device)
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3, check_device=False)
    except Exception as error:  # A driver or a compiler may fail in any way.
        if out_of_memory(error):
            raise
        warnings.warn(f"{kernel} failed on {device}, so plain torch runs: {error}", stacklevel=1)
        return False
    return True


def backend(kernel: str, *inputs: Tensor, trial: Trial | None = None) -> ModuleType:
    """The module of the package `kernel` that suits these inputs. Triton's must pass the trial."""
    device = inputs[0].device
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
        name = "reference"  # the only one with gradients
    elif os.environ.get("TRITON_INTERPRET") == "1" or (
        device.type == "cuda" and find_spec("triton")
    ):
        name = "gpu" if trial is None or trusted(kernel, trial, device) else "reference"
    else:
        name = "cpu" if device.type == "cpu" else "reference"
    return import_module(f"{kernel}.{name}")
