"""Have Blender write into the job's folder, and move each file to its place once it is whole."""

import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import bpy

from ..messages import InbetweenError, check_room
from .borrow import borrow
from .contents import compositor_nodes


def escaped(path: str) -> str:
    """Blender reads braces in a path as a template."""
    return path.replace("{", "{{").replace("}", "}}")


def template_root(scene: Any, template: str) -> Path:
    """What a template such as {blend_dir} stands for."""
    with ExitStack() as undo, suppress(RuntimeError):  # Some have a value only in a node.
        borrow(undo, scene.render, filepath=f"{template}/")
        return Path(scene.render.frame_path()).parent
    return Path()


def parts(scene: Any, path: str) -> tuple[Path, str]:
    """The folder that a path of Blender's starts from, and the rest, which may hold templates."""
    path = path.replace("\\", "/")
    if path.startswith("//"):
        return Path(bpy.data.filepath).parent, path[2:]
    if anchor := Path(path).anchor:
        return Path(anchor), path[len(anchor) :]
    if (lead := re.match(r"\{\w+\}", path)) and (root := template_root(scene, lead[0])).anchor:
        return root, path[lead.end() :]
    return Path.cwd(), path


def literal_folder(scene: Any, directory: str) -> str:
    """As much of a File Output node's folder as is known without its templates."""
    start, rest = parts(scene, directory)
    return str(start / rest.partition("{")[0].lstrip("/"))


def move(file: Path, final: Path) -> None:
    # Between disks a move is a copy, which must not happen under the final name.
    hidden = final.with_name(f".{final.name}.partial")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.move(file, hidden, shutil.copyfile)
            hidden.replace(final)
        finally:
            hidden.unlink(missing_ok=True)
    except OSError as error:
        raise InbetweenError(f"Cannot write {final}: {error.strerror}.") from None


class Stage:
    """Until `undo` closes, each of the scene's outputs goes to its own path below `folder`."""

    def __init__(self, undo: ExitStack, scene: Any, folder: str) -> None:
        self.scene, self.folder = scene, Path(folder)
        self.anchors: list[str] = []
        shutil.rmtree(folder, ignore_errors=True)
        self.folder.mkdir()
        undo.callback(shutil.rmtree, folder, ignore_errors=True)
        for node in compositor_nodes(scene, "OUTPUT_FILE"):
            borrow(undo, node, directory=self._below(node.directory))
        borrow(undo, scene.render, filepath=self._below(scene.render.filepath))

    def _below(self, path: str) -> str:
        start, rest = parts(self.scene, path)
        place = self.folder / str(len(self.anchors)) / start.relative_to(start.anchor)
        self.anchors.append(start.anchor)
        return f"{escaped(str(place))}/{rest}"

    def deliver(self) -> list[str]:
        """Move the files to their places, the scene's own output last, and list them."""
        check_room(str(self.folder))
        render, finals = self.scene.render, []
        for index, anchor in enumerate(self.anchors):
            place = self.folder / str(index)
            keeps = index == len(self.anchors) - 1 and not render.use_overwrite
            # The first view's file, which marks a frame as there, comes last too.
            for file in sorted(filter(Path.is_file, place.rglob("*")), reverse=True):
                final = anchor / file.relative_to(place)
                taken = keeps and final.exists() and final.stat().st_size
                if render.is_movie_format or not taken:
                    move(file, final)
                finals.append(str(final))
        return finals
