"""The engine's words, as an artist would have them."""

import re
from typing import Any

import blf

STAGES = {
    "probe": "Previewing",
    "plan": "Planning",
    "tiles": "Rendering",
    "fill": "Filling in",
    "finish": "Saving",
    "stock": "Rendering",
    "ready": "Saving",
}
# The engine names flags and files that an artist has never seen.
PHRASES = {
    r"^argument --full-frames: (.*)": r"Always in Full: \1. Give frames like 1, 24, 50-60.",
    r"^Scene (.*) in .* has no camera\.$": r"Scene \1 has no camera: add one, or choose one in"
    " Scene Properties.",
    r"^.*[/\\]snapshot[/\\].*\.blend (has|or) ": r"The file \1 ",
    r"^Blocked without -y: (.*)": r"Scripts are disabled in this file, so this will not run: \1",
    r"^(Cannot write .*)": r"\1 Choose another place.",
    r"^--repair cannot change a part of a video.*": "One frame of a video cannot be replaced: add"
    " it to Always in Full, and render again.",
    r"^--repair: the job": "The render",
    r"^--cycles-device (\S+): .*": r"Cycles finds no \1 device: check Preferences > System.",
    r"--budget is 1": "Time Share is 1",
    r"--budget": "a Time Share of",
    r"^stopped\. The same command resumes\.$": "The render was stopped from outside Blender.",
    r"\[Errno \d+\] ": "",
}


def for_artists(text: str) -> str:
    for pattern, replacement in PHRASES.items():
        text = re.sub(pattern, replacement, text)
    return text


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def paragraph(layout: Any, context: Any, text: str, icon: str = "NONE", share: float = 1) -> None:
    """A label does not wrap by itself. `share` is the layout's part of the region's width."""
    scale = context.preferences.system.ui_scale
    blf.size(0, context.preferences.ui_styles[0].widget.points * scale)
    # Less the margins of a panel and a box, and an icon.
    room, lines = share * (context.region.width - 85 * scale), [""]
    for word in re.findall(r"[^\s/\\]*[\s/\\]?", text):  # A long path breaks at its folders.
        if lines[-1] and blf.dimensions(0, lines[-1] + word.rstrip())[0] > room:
            lines.append("")
        lines[-1] += word
    column = layout.column(align=True)
    column.scale_y = 0.8 if len(lines) > 1 else 1
    for line in filter(None, lines):
        column.label(text=line.strip(), icon=icon, translate=False)
        icon = icon if icon == "NONE" else "BLANK1"


def fault(layout: Any, context: Any, text: str) -> None:
    if text:
        box = layout.box()
        box.alert = True
        paragraph(box, context, text, "ERROR")
