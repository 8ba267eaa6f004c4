import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch


@pytest.fixture(scope="session")
def interpreter():
    """Triton picks its interpreter as it is imported, so that gets a process of its own."""
    pytest.importorskip("triton")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        assert pool.submit(os.getenv, "TRITON_INTERPRET").result() == "1"
    with pool:
        yield pool


@pytest.fixture(scope="module", params=["reference", "cpu", "interpreted", "gpu"])
def twin(request):
    """Each twin of the test module's KERNEL, as a function of CPU tensors."""
    kind, entry = request.param, request.module.KERNEL
    if kind == "gpu" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    pool = request.getfixturevalue("interpreter") if kind == "interpreted" else None
    module = importlib.import_module(f"{entry.__module__}.{'gpu' if pool else kind}")
    function, device = getattr(module, entry.__name__), "cuda" if kind == "gpu" else "cpu"

    def run(*arguments):
        arguments = [part.to(device) if torch.is_tensor(part) else part for part in arguments]
        result = pool.submit(function, *arguments).result() if pool else function(*arguments)
        return result.cpu() if torch.is_tensor(result) else tuple(part.cpu() for part in result)

    return run
