import pytest

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402
from triton.compiler import ASTSource  # noqa: E402

from triton_kernels.splat import gpu as splat  # noqa: E402
from triton_kernels.synthesis import gpu as synthesis  # noqa: E402

TARGETS = [("cuda", 86, 32), ("cuda", 90, 32), ("cuda", 120, 32), ("hip", "gfx1100", 32)]
SIZES = {"SOURCES": 12, "CHANNELS": 4, "AXES": 3, "WINDOW": 3, "CHANNEL_BLOCK": 4, "AXIS_BLOCK": 4}
TYPES = {"height": "i32", "width": "i32", "mask": "*i1", "reached": "*i1"}
TYPES |= {"heads": "*i32", "links": "*i32"}
KERNELS = {
    "link": (splat.link_kernel, {"BLOCK": splat.LINK_BLOCK}),
    "splat": (splat.splat_kernel, {"CHANNELS": 7, "GROUP": 7, "BLOCK": splat.BLOCK}),
    "synthesis": (synthesis.synthesis_kernel, SIZES | {"BLOCK": synthesis.BLOCK}),
}


def compiled(name, target, **more):
    kernel, constants = KERNELS[name]
    constants = constants | more
    types = TYPES | dict.fromkeys(constants, "constexpr")
    signature = {argument: types.get(argument, "*fp32") for argument in kernel.arg_names}
    return triton.compile(ASTSource(kernel, signature, constants), target=GPUTarget(*target))


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: str(target[1]))
@pytest.mark.parametrize("name", KERNELS)
def test_compiles(name, target):
    binary = compiled(name, target).asm["cubin" if target[0] == "cuda" else "hsaco"]
    assert binary.startswith(b"\x7fELF")


@pytest.mark.parametrize("name", KERNELS)
def test_compiles_for_one_pixel(name):
    # At a launch, Triton turns an integer argument of 1 into a constant.
    assert compiled(name, TARGETS[1], height=1, width=1).asm["cubin"]
