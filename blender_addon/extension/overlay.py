"""Draw a frame's tiles over it: which were rendered, their time, and their predicted error."""

from typing import Any

import blf
import bpy

from . import viewer

type Colour = tuple[float, float, float, float]
type Tile = dict[str, Any]

CLEAR: Colour = (0, 0, 0, 0)
# Orange and blue stay apart for the colour-blind.
ACTIONS: dict[str, tuple[str, Colour]] = {
    "rendered": ("Full", (1, 0.45, 0, 0.3)),
    "reduced": ("Partial", (0.1, 0.5, 1, 0.3)),
    "interpolated": ("Filled", CLEAR),
}
LEGENDS = {
    "TILES": "Orange: rendered in full. Blue: in part. Clear: filled in",
    "TIME": "Time of each tile. Orange: the slowest",
    "ERROR": "Predicted error, in dB below peak. Red: the worst",
}
KINDS = {"output": "", "thumbnail": ": small preview", "probe": ": first samples"}
CLEAN_DB, POOR_DB = 52, 34  # a little beyond Final and Draft


def look(tile: Tile, mode: str, slowest_s: float) -> tuple[str, Colour]:
    if mode == "TILES":
        return ACTIONS[tile["action"]]
    if mode == "TIME":
        seconds = tile["seconds"]
        text = f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
        return text, (1, 0.5, 0, 0.45 * seconds / (slowest_s or 1))
    if (decibels := tile["predicted_error_db"]) is None:
        return "Full", CLEAR
    share = min(max((CLEAN_DB - decibels) / (CLEAN_DB - POOR_DB), 0), 1)
    return f"{decibels:.0f} dB", (1, 0.05, 0.05, 0.45 * share)


def write(text: str, x: float, y: float) -> None:
    blf.position(0, round(x), round(y), 0)
    blf.draw(0, text)


def on_screen(context: Any, x: int, y: int) -> tuple[float, float]:
    """Where a pixel is, that is counted from the picture's top left."""
    to_region = context.region.view2d.view_to_region
    if viewer.shown["kind"] == "thumbnail":
        left, top, width, height = viewer.shown["region"]
        return tuple(to_region((x - left) / width, 1 - (y - top) / height, clip=False))
    # By the zoom, since Blender gives no size for an image of several layers.
    (left, top), (across, down) = to_region(0, 1, clip=False), context.space_data.zoom
    return left + x * across, top - y * down


def draw_tiles(context: Any, mode: str) -> None:
    # Imported here, since they need a window.
    import gpu
    from gpu_extras.batch import batch_for_shader

    layers = viewer.shown["tiles"]
    tiles = layers.get(context.view_layer.name) or next(iter(layers.values()))
    slowest_s = max(tile["seconds"] for tile in tiles)
    faces, colours, edges, labels = [], [], [], []
    for tile in tiles:
        x0, y1 = on_screen(context, tile["x"], tile["y"])
        x1, y0 = on_screen(context, tile["x"] + tile["width"], tile["y"] + tile["height"])
        a, b, c, d = (x0, y0), (x1, y0), (x1, y1), (x0, y1)
        text, colour = look(tile, mode, slowest_s)
        faces += [a, b, c, a, c, d]
        colours += [colour] * 6
        edges += [a, b, b, c, c, d, d, a]
        across, down = blf.dimensions(0, text)
        if across + 4 < x1 - x0 and down + 4 < y1 - y0:
            labels.append((text, (x0 + x1 - across) / 2, (y0 + y1 - down) / 2))
    gpu.state.blend_set("ALPHA")
    shader = gpu.shader.from_builtin("FLAT_COLOR")
    batch_for_shader(shader, "TRIS", {"pos": faces, "color": colours}).draw(shader)
    grey = [(1, 1, 1, 0.15)] * len(edges)
    batch_for_shader(shader, "LINES", {"pos": edges, "color": grey}).draw(shader)
    gpu.state.blend_set("NONE")
    for label in labels:
        write(*label)


def caption(view: Any) -> str:
    source = {"RENDER": "", "TEST": ", test", "FULL": ", full render"}[view.source]
    if not viewer.shown:
        return f"Frame {view.frame}{source}: not rendered"
    return f"Frame {view.frame}{source}{KINDS[viewer.shown['kind']]}"


def draw() -> None:
    context = bpy.context
    editor, view = context.space_data, context.window_manager.inbetween
    if not (viewer.is_ours(editor) and editor.overlay.show_overlays):
        return
    scale = context.preferences.system.ui_scale
    blf.size(0, 11 * scale)
    blf.color(0, 1, 1, 1, 1)
    blf.enable(0, blf.SHADOW)
    blf.shadow(0, 6, 0, 0, 0, 1)
    lines = [caption(view)]
    if "tiles" in viewer.shown and view.overlay != "NONE":
        draw_tiles(context, view.overlay)
        lines.insert(0, LEGENDS[view.overlay])
    for row, line in enumerate(lines):
        write(line, 12 * scale, (12 + 17 * row) * scale)
    blf.disable(0, blf.SHADOW)
