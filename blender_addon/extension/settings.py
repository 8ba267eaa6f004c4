# mypy: disable-error-code="valid-type, misc"
"""`scene.inbetween`: what is saved in the .blend, and the flags that it stands for."""

import re
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..messages import InbetweenError

FORMAT_VERSION = 1


def stamp(settings: Any, _: Any) -> None:
    # Blender stores only what was assigned, so a scene that is left alone gets no stamp.
    settings.format_version = max(settings.format_version, FORMAT_VERSION)


SAVED = {"update": stamp, "options": set()}  # and not animatable


class Settings(bpy.types.PropertyGroup):
    # A file holds the number of an enum's item, so those numbers never change.
    format_version: IntProperty(options={"HIDDEN"})
    mode: EnumProperty(
        name="Aim For",
        description="What decides how much is rendered",
        items=[
            ("QUALITY", "Quality", "Take the time that a quality needs", 0),
            ("BUDGET", "Budget", "Make the best picture in a share of the usual time", 1),
        ],
        **SAVED,
    )
    quality: EnumProperty(
        name="Quality",
        description="How close to the full render the frames must be",
        items=[
            ("DRAFT", "Draft", "Fastest, for previews. Added error is 38 dB below peak", 0),
            ("BALANCED", "Balanced", "For most work. Added error is 43 dB below peak", 1),
            ("FINAL", "Final", "Closest to the full render. Added error is 48 dB below peak", 2),
        ],
        default="BALANCED",
        **SAVED,
    )
    budget: FloatProperty(
        name="Time Share",
        description="Share of the full render's time to spend. 1 is the full render",
        subtype="FACTOR",
        default=0.25,
        min=0.01,
        max=1,
        precision=2,
        **SAVED,
    )
    full_frames: StringProperty(
        name="Frames",
        description="Frames that are always rendered in full, such as 1, 24, 50-60",
        **SAVED,
    )
    full_collection: bpy.props.PointerProperty(
        name="Collection",
        description="Objects that are always rendered in full, wherever the camera sees them",
        type=bpy.types.Collection,
        **SAVED,
    )
    test_length: IntProperty(
        name="Test Frames",
        description="How many frames Test Range renders, from the current frame on",
        default=8,
        min=3,
        soft_max=25,
        **SAVED,
    )
    tile: IntProperty(
        name="Tile Size",
        description="Side of the squares that are either rendered or filled in",
        subtype="PIXEL",
        default=64,
        min=16,
        max=65536,
        soft_max=256,
        **SAVED,
    )
    device: EnumProperty(
        name="Fill Device",
        description="Where frames are planned and filled in. Cycles keeps its own device",
        items=[
            ("AUTO", "Automatic", "The GPU if the engine can use it, or else the CPU", 0),
            ("CPU", "CPU", "Leave the GPU's memory to Cycles", 1),
        ],
        **SAVED,
    )
    time_each_tile: BoolProperty(
        name="Time Each Tile",
        description="Render tiles one by one, so that the report has their exact times. Slower",
        **SAVED,
    )


def saved_flags(scene: Any, command: str, with_goal: bool = True) -> list[str]:
    """With `=`, a value that starts with a dash stays a value."""
    settings = scene.inbetween
    if settings.format_version > FORMAT_VERSION:
        raise InbetweenError("This scene's settings are from a newer Inbetween: update the add-on.")
    flags = [f"--scene={scene.name}", f"--tile={settings.tile}"]
    flags += [f"--device={settings.device.lower()}"]
    ranges = re.sub(r"(?<=\d)\s*(-|\u2013|\.\.)\s*", "..", settings.full_frames)
    if frames := ",".join(re.findall(r"[^\s,;]+", ranges)):
        flags.append(f"--full-frames={frames}")
    if settings.full_collection:
        flags.append(f"--full-collection={settings.full_collection.name}")
    if command == "estimate":
        return flags
    goal = f"--quality={settings.quality.lower()}"
    if settings.mode == "BUDGET":
        goal = f"--budget={settings.budget:g}"
    return flags + [goal] * with_goal + ["--time-each-tile"] * settings.time_each_tile


def test_flags(scene: Any) -> list[str]:
    """From the current frame on, or as near to it as the scene's range allows."""
    frames = range(scene.frame_start, scene.frame_end + 1, scene.frame_step)
    length, current = scene.inbetween.test_length, (scene.frame_current - frames[0]) // frames.step
    chosen = frames[max(min(current, len(frames) - length), 0) :][:length]
    return [f"--frame-start={chosen[0]}", f"--frame-end={chosen[-1]}"]
