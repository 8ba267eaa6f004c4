import pytest

triton = pytest.importorskip("triton")

from tests.triton_kernels.test_compile import TARGETS, ASTSource, GPUTarget  # noqa: E402
from triton_kernels.predictors import gpu  # noqa: E402

TYPES = dict.fromkeys(("entries", "starts", "first", "second"), "*i32")
TYPES |= {"count": "i32", "size": "i32"}


# At a launch, Triton turns an integer argument of 1 into a constant.
@pytest.mark.parametrize("target, ones", [*((t, {}) for t in TARGETS), (TARGETS[1], {"count": 1})])
def test_compiles(target, ones):
    constants = {"GROUP": gpu.GROUP, "BLOCK": gpu.BLOCK} | ones
    types = TYPES | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*fp32") for name in gpu.moments_kernel.arg_names}
    source = ASTSource(gpu.moments_kernel, signature, constants)
    binaries = triton.compile(source, target=GPUTarget(*target)).asm
    assert binaries["cubin" if target[0] == "cuda" else "hsaco"].startswith(b"\x7fELF")
