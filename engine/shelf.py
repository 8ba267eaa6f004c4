"""A list that keeps its items' tensors on disk, so that memory does not grow with a chunk."""

import mmap
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from copy import copy
from pathlib import Path
from typing import Any, override

import torch
from torch import Tensor

from engine.files import naming


class Stored[Item]:
    """An object whose tensors are in a file with no name, which not even a kill leaves behind."""

    def __init__(self, item: Item, folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.husk, self.places = copy(item), {}
        for name, tensor in vars(item).items():
            if isinstance(tensor, Tensor):
                start = self.file.seek(-self.file.tell() % mmap.PAGESIZE, 1)
                with naming(folder):
                    self.file.write(tensor.contiguous().numpy().data)
                    self.file.flush()
                self.places[name] = start, tensor.dtype, tensor.shape
                del vars(self.husk)[name]

    def mapped(self) -> Item:
        """Only the pages that are read take memory, and only until the result is dropped."""
        pages, item = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_COPY), copy(self.husk)
        for name, (start, dtype, shape) in self.places.items():
            flat = torch.frombuffer(pages, dtype=dtype, count=shape.numel(), offset=start)
            vars(item)[name] = flat.view(shape)
        return item


class Shelf[Item](Sequence[Item]):
    def __init__(self, items: Iterable[Item], folder: Path) -> None:
        self.folder, self.stored = folder, []
        for item in items:
            self.stored.append(Stored(item, folder))
            del item  # before the next is made

    @override
    def __len__(self) -> int:
        return len(self.stored)

    @override
    def __getitem__(self, index: Any) -> Any:
        return self.stored[index].mapped()

    def __setitem__(self, index: int, item: Item) -> None:
        self.stored[index] = Stored(item, self.folder)

    def copy(self) -> Shelf[Item]:
        twin = copy(self)
        twin.stored = self.stored.copy()
        return twin
