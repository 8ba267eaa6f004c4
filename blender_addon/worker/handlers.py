"""Run the user's render handlers as Render Animation would, however often a frame is visited."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from .borrow import handling

FOR_EACH_FRAME = ("render_pre", "render_post", "render_write")
WHILE_RENDERING = ("render_stats", "composite_pre", "composite_post", "composite_cancel")
EVENTS = ("render_init", "render_complete", "render_cancel", *FOR_EACH_FRAME, *WHILE_RENDERING)


def values(settings: Any) -> list[Any]:
    kinds = {"BOOLEAN", "INT", "FLOAT", "ENUM"}
    found = (p.identifier for p in settings.bl_rna.properties if p.type in kinds)
    return [repr(getattr(settings, name)) for name in found]


def picture_settings(scene: Any) -> list[Any]:
    """What shapes the picture, but may change with no word from the viewport's depsgraph."""
    owners = scene.cycles, scene.render, *scene.view_layers, *bpy.data.collections
    shown = [(thing, thing.hide_render) for thing in scene.objects]
    return [scene.camera, scene.world, shown, *map(values, owners)]


class Handlers:
    """Takes the handlers from Blender until `context` closes."""

    def __init__(self, scene: Any, context: ExitStack) -> None:
        self.scene, self.changed_scene = scene, False
        self.held = {event: list(getattr(bpy.app.handlers, event)) for event in EVENTS}
        for event, handlers in self.held.items():
            getattr(bpy.app.handlers, event).clear()
            context.callback(getattr(bpy.app.handlers, event).extend, handlers)

    @property
    def for_each_frame(self) -> bool:
        return any(self.held[event] for event in FOR_EACH_FRAME)

    @contextmanager
    def lent(self, *events: str) -> Iterator[None]:
        """Let Blender fire these itself."""
        with ExitStack() as undo:
            for event in events:
                getattr(bpy.app.handlers, event).extend(self.held[event])
                undo.callback(getattr(bpy.app.handlers, event).clear)
            yield

    def fire(self, event: str) -> None:
        for handler in self.held[event]:
            # Blender's own rules, for the arguments and for a handler that fails.
            takes_one = getattr(getattr(handler, "__code__", None), "co_argcount", 0) == 1
            try:
                handler(*(self.scene, None)[: 1 if takes_one else 2])
            except Exception:
                traceback.print_exc()

    def fire_watched(self, event: str, frame: int) -> None:
        """Fire on a frame, and notice if that changes what Cycles would render."""
        if not self.held[event]:
            return
        scene = self.scene
        if scene.frame_current != frame:
            scene.frame_set(frame)
        bpy.context.evaluated_depsgraph_get()
        before = picture_settings(scene)

        def watch(_: Any, depsgraph: Any) -> None:
            # Stamps and the compositor come after the pixels.
            later = bpy.types.Scene, bpy.types.CompositorNodeTree, bpy.types.Collection
            self.changed_scene |= any(not isinstance(u.id, later) for u in depsgraph.updates)

        with handling(bpy.app.handlers.depsgraph_update_post, watch):
            self.fire(event)
            bpy.context.evaluated_depsgraph_get()
        self.changed_scene |= picture_settings(scene) != before
