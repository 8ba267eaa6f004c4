"""Resampling in numba, for the two steps of the fill that torch is slowest at on a CPU."""

from typing import Any

import numba
import numpy as np
import torch
from numba.core.cgutils import ir
from numba.extending import intrinsic
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray
from torch import Tensor

from triton_kernels.backends import numba_threads

type Floats = NDArray[np.float32]

# The weights of four pixels in a row, as polynomials in the fraction, highest power first.
FILTERS = {
    "bilinear": [[0, 0, 0, 0], [0, 0, 0, 0], [0, -1, 1, 0], [0, 1, 0, 0]],
    # Keys's cubic with a = -0.75, as in `grid_sample`.
    "bicubic": [
        [-0.75, 1.25, -1.25, 0.75],
        [1.5, -2.25, 1.5, -0.75],
        [-0.75, 0, 0.75, 0],
        [0, 1, 0, 0],
    ],
}
QUARTER, REST, TWO = np.float32(0.25), np.float32(0.75), np.float32(2)


@intrinsic
def _filter_square(
    _: Any, pixels: Any, start: Any, stride: Any, powers: Any, right: Any, down: Any
) -> Any:
    """Weigh the 4x4 pixels from `start` on. Each row is a vector, which numba would not make it."""

    def build(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        pixels, start, stride, powers, right, down = operands
        vector, quick = ir.VectorType(ir.FloatType(), 4), {"flags": ["contract"]}

        def pack(values: Any) -> Any:
            packed = vector(ir.Undefined)
            for lane, value in enumerate(values):
                packed = builder.insert_element(packed, value, ir.IntType(32)(lane))
            return packed

        def shuffle(value: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), 4)(lanes))

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, **quick), c, **quick)

        def weights(fraction: Any) -> Any:
            terms = [builder.extract_value(powers, index) for index in range(16)]
            total = pack(terms[:4])
            for first in 4, 8, 12:
                total = multiply_add(total, pack([fraction] * 4), pack(terms[first : first + 4]))
            return total

        data = context.make_array(signature.args[0])(context, builder, pixels).data
        address, by_row, total = builder.gep(data, [start]), weights(down), vector([-0.0] * 4)
        for row in range(4):
            line = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
            total = multiply_add(line, shuffle(by_row, [row] * 4), total)
            address = builder.gep(address, [stride])
        total = builder.fmul(total, weights(right))
        for lanes in [2, 3, 0, 1], [1, 0, 3, 2]:
            total = builder.fadd(total, shuffle(total, lanes))
        return builder.extract_element(total, ir.IntType(32)(0))

    return numba.float32(pixels, numba.intp, numba.intp, powers, right, down), build


@numba.njit(cache=True, inline="always")
def _split(place: np.float32, size: np.float32) -> tuple[np.int32, np.float32]:
    """The whole and the fractional part. In this order, a NaN cannot make a wild index."""
    place = place if place > -TWO else -TWO
    place = place if place < size else size
    return np.int32(np.floor(place)), place - np.floor(place)


@numba.njit(cache=True)
def _resample_row(image: Floats, points: Floats, row: int, table: Floats, out: Floats) -> None:
    (channels, height, width), count = image.shape, points.shape[2]
    powers = to_fixed_tuple(table, 16)
    pixels, square = image.ravel(), np.empty(16, np.float32)
    wholes, parts = np.empty((2, count), np.int32), np.empty((2, count), np.float32)
    for axis, size in enumerate((np.float32(width), np.float32(height))):
        for i in range(count):
            wholes[axis, i], parts[axis, i] = _split(points[axis, row, i], size)
    for i in range(count):
        x, y, right, down = wholes[0, i] - 1, wholes[1, i] - 1, parts[0, i], parts[1, i]
        if 0 <= x <= width - 4 and 0 <= y <= height - 4:
            for c in range(channels):
                start = (c * height + y) * width + x
                out[c, row, i] = _filter_square(pixels, start, width, powers, right, down)
            continue
        for c in range(channels):
            for tap in range(16):
                line, column = max(y + tap // 4, 0), max(x + tap % 4, 0)
                square[tap] = image[c, min(line, height - 1), min(column, width - 1)]
            out[c, row, i] = _filter_square(square, 0, 4, powers, right, down)


@numba.njit(cache=True, parallel=True, nogil=True)
def _resample(image: Floats, points: Floats, table: Floats, out: Floats) -> None:
    for row in numba.prange(points.shape[1]):
        _resample_row(image, points, np.int64(row), table, out)


def resample(image: Tensor, points: Tensor, mode: str) -> Tensor:
    """As `tracks.plain_fetch`."""
    out = image.new_empty(len(image), *points.shape[1:])
    table = np.array(FILTERS[mode], np.float32).ravel()
    with numba_threads():
        _resample(image.contiguous().numpy(), points.contiguous().numpy(), table, out.numpy())
    return out


@numba.njit(cache=True)
def _split_plane(plane: Floats, coarse: Floats, detail: Floats) -> None:
    (height, width), (rows, columns) = plane.shape, coarse.shape
    for y in range(rows):
        upper, lower, means = plane[2 * y], plane[min(2 * y + 1, height - 1)], coarse[y]
        means[-1] = (upper[-1] + lower[-1]) / TWO  # stays only where the width is odd
        for x in range(width // 2):
            means[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) * QUARTER
    line, wide = np.empty(columns + 2, np.float32), np.empty(2 * columns, np.float32)
    for y in range(height):
        near, far = coarse[y // 2], coarse[min(max(y // 2 + y % 2 * 2 - 1, 0), rows - 1)]
        for x in range(columns):
            line[x + 1] = REST * near[x] + QUARTER * far[x]
        line[0], line[-1] = line[1], line[-2]
        for x in range(columns):
            wide[2 * x] = REST * line[x + 1] + QUARTER * line[x]
            wide[2 * x + 1] = REST * line[x + 1] + QUARTER * line[x + 2]
        for x in range(width):
            detail[y, x] = plane[y, x] - wide[x]


@numba.njit(cache=True, parallel=True, nogil=True)
def _split_planes(planes: Floats, coarse: Floats, detail: Floats) -> None:
    for plane in numba.prange(len(planes)):
        _split_plane(planes[plane], coarse[plane], detail[plane])


def split_bands(planes: Tensor) -> tuple[Tensor, Tensor]:
    """As `interpolator.plain_bands`."""
    planes, (height, width) = planes.contiguous(), planes.shape[2:]
    coarse = planes.new_empty(*planes.shape[:2], (height + 1) // 2, (width + 1) // 2)
    detail = planes.new_empty(planes.shape)
    with numba_threads():
        _split_planes(*(part.flatten(0, 1).numpy() for part in (planes, coarse, detail)))
    return coarse, detail


def suits(*tensors: Tensor) -> bool:
    """Whether numba can take these."""
    return not torch.compiler.is_compiling() and all(
        tensor.is_cpu and tensor.dtype == torch.float32 and not tensor.requires_grad
        for tensor in tensors
    )
