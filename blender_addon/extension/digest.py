"""A hash of the open scene, so that a job is resumed only if a script has made it the same again.

A saved copy cannot serve: no two are alike.
"""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import bpy
import numpy as np

UNRENDERED = {"screens", "workspaces", "window_managers", "brushes", "palettes", "all_ids"}
# Huge, derived from the rest, or the add-on's own, which the flags stand for.
SKIPPED = {"rna_type", "pixels", "preview", "depsgraph", "tool_settings", "inbetween"}
SKIPPED |= {"loop_triangles", "loop_triangle_polygons", "corner_normals", "tag"}
NUMBERS = {"FLOAT": np.float32, "INT": np.int32, "BOOLEAN": np.bool_}
MANY = 32  # items, beyond which their numbers are read in bulk


def plain(value: Any) -> Any:
    if isinstance(value, set):
        return sorted(value)
    if hasattr(value, "to_dict"):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, bpy.types.ID):
        return value.name_full
    if hasattr(value, "__len__") and not isinstance(value, str | bytes):
        return list(map(plain, value))
    return value


def in_bulk(items: Any) -> Iterator[Any]:
    for field in items[0].bl_rna.properties:
        if field.type in NUMBERS and not field.is_readonly:
            size = len(items) * max(field.array_length, 1)
            numbers: Any = np.empty(size, NUMBERS[field.type])
            # Not for arrays of uneven length, such as a face's vertices, which its corners repeat.
            with suppress(RuntimeError):
                items.foreach_get(field.identifier, numbers)
                yield hashlib.sha256(numbers.data).hexdigest()


def facts(owner: Any, seen: set[Any]) -> Iterator[Any]:
    """Each value that can be set in a data-block, but only the names of those that it uses."""
    seen.add(owner)
    if isinstance(owner, bpy.types.ID | bpy.types.PoseBone):
        yield [(key, plain(value)) for key, value in owner.items()]
    for field in owner.bl_rna.properties:
        name, linking = field.identifier, field.type in ("POINTER", "COLLECTION")
        if name in SKIPPED or field.is_deprecated or (field.is_readonly and not linking):
            continue
        value = getattr(owner, name)
        if not linking:
            yield name, plain(value)
        elif field.type == "COLLECTION" and len(value) > MANY and not hasattr(value[0], "name"):
            yield from in_bulk(value)
        else:
            for part in value if field.type == "COLLECTION" else [value]:
                if isinstance(part, bpy.types.ID) and not part.is_embedded_data:
                    yield name, part.name_full
                elif part is None or part in seen:
                    yield name, getattr(part, "name", None)
                else:
                    # Late, or a long chain of nodes or bones would overflow the stack.
                    seen.add(part)
                    yield part


def data_facts() -> Iterator[Any]:
    for field in bpy.data.bl_rna.properties:
        if field.type == "COLLECTION" and field.identifier not in UNRENDERED:
            for block in getattr(bpy.data, field.identifier):
                waiting, seen = [] if block.library else [block], set[Any]()
                for owner in waiting:
                    for fact in facts(owner, seen):
                        if isinstance(fact, bpy.types.bpy_struct):
                            waiting.append(fact)
                        else:
                            yield fact


def digest() -> str:
    found = hashlib.sha256()
    for fact in data_facts():
        found.update(repr(fact).encode())
    # Handlers are code, and not data.
    for flag, value in pairwise(sys.argv):
        if flag == "--python-expr":
            found.update(repr(value).encode())
        elif flag in ("-P", "--python") and Path(value).is_file():
            found.update(Path(value).read_bytes())
    return found.hexdigest()
