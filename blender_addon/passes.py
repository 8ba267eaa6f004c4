"""Cycles' passes, by how a filled frame gets them."""

# Cycles gives these with the surface's colour divided out.
COLOUR_OF = {
    f"{kind} {way}": f"{kind} Color"
    for kind in ("Diffuse", "Glossy", "Transmission")
    for way in ("Direct", "Indirect")
}
# Times their colours, these add up to Combined. So do the light groups.
LIGHT = (*COLOUR_OF, "Volume Direct", "Volume Indirect", "Emission", "Environment")
LIGHT_GROUP = "Combined_"
COLOURS = tuple(dict.fromkeys(COLOUR_OF.values()))
CRYPTOMATTE = "Crypto"
# Cycles takes these from a pixel's first sample alone.
FIRST_SAMPLE = ("Depth", "Position", "Object Index", "Material Index")
# These describe a full render, or show what Combined does not.
FULL_RENDER_ONLY = (
    "Debug Sample Count",
    "Render Time",
    "Shadow Catcher",
    "Noisy Shadow Catcher",
    "Volume Scatter",
    "Volume Transmit",
    "Volume Majorant",
)


def is_light(name: str) -> bool:
    return name in LIGHT or name.startswith(LIGHT_GROUP)


def riders(names: list[str], transparent: bool) -> list[str]:
    """The passes that go through the fill with the colour. Any other is the frame's own."""
    found = {name for name in names if is_light(name) or name in (*COLOURS, "Ambient Occlusion")}
    found |= {COLOUR_OF[name] for name in names if name in COLOUR_OF}
    # Behind a transparent film the sky is in its pass, but not in Combined.
    return sorted(found - ({"Environment"} if transparent else set()))


def is_matte(name: str) -> bool:
    """Of a pass that is the frame's own: whether its edges need samples."""
    return name not in (*FIRST_SAMPLE, "Noisy Image") and not name.startswith("Denoising ")
