"""A frame's grid of tiles, numbered along the rows from the top left."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Rectangle = tuple[int, int, int, int]  # x, y, width, height, from the top left


def window(rectangle: Rectangle) -> tuple[slice, slice]:
    x, y, width, height = rectangle
    return slice(y, y + height), slice(x, x + width)


@dataclass(frozen=True)
class Grid:
    width: int
    height: int
    tile: int

    @property
    def shape(self) -> tuple[int, int]:
        return -(-self.height // self.tile), -(-self.width // self.tile)

    def rectangle(self, row: int, column: int, rows: int = 1, columns: int = 1) -> Rectangle:
        x, y = column * self.tile, row * self.tile
        return (
            x,
            y,
            min(columns * self.tile, self.width - x),
            min(rows * self.tile, self.height - y),
        )

    def rectangles(self) -> list[Rectangle]:
        return [self.rectangle(*place) for place in product(*map(range, self.shape))]

    def areas(self) -> NDArray[np.float64]:  # [tiles], shares of the frame
        sizes = np.array([width * height for _, _, width, height in self.rectangles()])
        return np.asarray(sizes / (self.width * self.height))

    def sums(self, pixels: NDArray[np.float32]) -> NDArray[np.float64]:  # [H, W] -> [tiles]
        rows = np.add.reduceat(pixels, range(0, self.height, self.tile), 0, np.float64)
        return np.add.reduceat(rows, range(0, self.width, self.tile), 1).ravel()

    def touched(self, boxes: list[list[float]], margin: int) -> NDArray[np.bool_]:  # [tiles]
        """The tiles that come within a margin of a box: left, top, right, bottom."""
        found = np.zeros(self.shape, bool)
        edges = (np.reshape(boxes, (-1, 4)) + margin * np.array([-1, -1, 1, 1])) / self.tile
        spans = np.floor(edges + np.array([0, 0, 1, 1])).clip(0, max(self.shape)).astype(int)
        for left, top, right, bottom in np.unique(spans, axis=0):
            found[top:bottom, left:right] = True
        return found.ravel()

    def single(self, values: ArrayLike) -> list[tuple[Rectangle, int]]:
        """Each tile whose value is not zero."""
        pairs = zip(self.rectangles(), np.ravel(values), strict=True)
        return [(rectangle, int(value)) for rectangle, value in pairs if value]

    def merged(self, values: ArrayLike) -> list[tuple[Rectangle, int]]:
        """Cover the tiles whose value is not zero with few rectangles, each of one value."""

        def cover(left: NDArray[np.int64]) -> list[tuple[tuple[int, int, int, int], int]]:
            found = []
            for row, column in product(*map(range, left.shape)):
                if value := int(left[row, column]):
                    columns = int(np.cumprod(left[row, column:] == value).sum())
                    span = left[row:, column : column + columns]
                    rows = int(np.cumprod((span == value).all(1)).sum())
                    span[:rows] = 0
                    found.append(((row, column, rows, columns), value))
            return found

        table = np.array(values).reshape(self.shape)
        by_columns = [((r, c, rs, cs), value) for (c, r, cs, rs), value in cover(table.T.copy())]
        fewest = min(cover(table), by_columns, key=len)
        return [(self.rectangle(*place), value) for place, value in fewest]
