"""Cut a frame into windows, to bound memory and to keep work in the cache."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, Self

from torch import Tensor


class Window(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int

    @classmethod
    def around(cls, image: Tensor) -> Self:
        return cls(0, image.shape[-2], 0, image.shape[-1])

    @property
    def size(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def of(self, image: Tensor) -> Tensor:  # [..., H, W] -> [..., h, w], a view
        return image[..., self.top : self.bottom, self.left : self.right]

    def grown(self, margin: int, image: Tensor) -> Self:
        """With as much of a margin as the image has room for."""
        height, width = image.shape[-2:]
        rows = max(self.top - margin, 0), min(self.bottom + margin, height)
        return type(self)(*rows, max(self.left - margin, 0), min(self.right + margin, width))

    def within(self, outer: Self) -> Self:
        """The same pixels, counted from the corner of a window that holds them."""
        rows = self.top - outer.top, self.bottom - outer.top
        return type(self)(*rows, self.left - outer.left, self.right - outer.left)

    def trimmed(self, wanted: Tensor, step: int) -> Self | None:
        """Its part that holds all of `wanted` [1, h, w], and starts whole steps into it."""
        rows, columns = (wanted[0].any(axis).nonzero()[:, 0].tolist() for axis in (1, 0))
        if not rows:
            return None
        top, left = self.top + rows[0] // step * step, self.left + columns[0] // step * step
        return type(self)(top, self.top + rows[-1] + 1, left, self.left + columns[-1] + 1)

    def strips(self, pixels: int) -> Iterator[Self]:
        """Of about this many pixels at most."""
        height, width = self.size
        for top, bottom in spans(height, math.ceil(height * width / pixels), 1):
            yield self._replace(top=self.top + top, bottom=self.top + bottom)


def spans(length: int, count: int, step: int) -> list[tuple[int, int]]:
    """At most `count` even parts, which start at multiples of `step`."""
    size = math.ceil(length / count / step) * step
    return [(start, min(start + size, length)) for start in range(0, length, size)]


def pieces(image: Tensor, pixels: int, step: int) -> list[Window]:
    """Of about this many pixels at most, and nearly square, since their margins are done twice."""
    height, width = image.shape[-2:]
    down = max(round(height / math.sqrt(pixels)), 1) if height * width > pixels else 1
    across = math.ceil(height * width / down / pixels)
    grid = product(spans(height, down, step), spans(width, across, step))
    return [Window(*rows, *columns) for rows, columns in grid]
