"""Light passes as parts of Combined: that is how they are averaged, denoised and filled."""

import numpy as np

from blender_addon.passes import COLOUR_OF, COLOURS, LIGHT, LIGHT_GROUP
from engine.alpha import Pixels, nearby_most
from engine.exr import Passes

# What a ray meets first settles these, so a few samples show where they are zero.
SURE = (*COLOURS, "Emission", "Environment")
DARKEST = 1e-5  # of a colour that light can be divided by


def families(riders: list[str]) -> dict[str, list[str]]:
    """The sets of passes that add up to Combined, each under the name of what it lacks."""
    found = {
        "Other Light": [name for name in riders if name in LIGHT],
        "Other Groups": [name for name in riders if name.startswith(LIGHT_GROUP)],
    }
    return {rest: names for rest, names in found.items() if names}


def part_names(riders: list[str]) -> list[str]:
    return [*riders, *families(riders)]


def as_parts(passes: Passes, riders: list[str]) -> Passes:
    """A render with each light pass times its colour, and with each family's rest."""
    parts = passes | {n: passes[n] * passes[COLOUR_OF[n]] for n in riders if n in COLOUR_OF}
    combined = passes["Combined"][..., :3]
    for rest, names in families(riders).items():
        left = combined - sum(parts[name] for name in names)
        parts[rest] = np.where(left > 1e-3 * combined, left, 0)
    return parts


def bright_enough(colour: Pixels, part: Pixels) -> Pixels:
    """At a silhouette a colour nears zero, where a small error in it would make the light spike."""
    most = nearby_most(colour)
    solid = np.where(colour > most / 2, part / np.maximum(colour, DARKEST), 0)
    needed = part / np.maximum(2 * nearby_most(solid), DARKEST)
    return np.maximum(colour, np.minimum(needed, most / 10))


def from_parts(filled: Passes, own: Passes, riders: list[str]) -> Passes:
    """Filled parts as Cycles' passes, which add up to the filled Combined."""
    parts = {name: filled[name] for name in part_names(riders)}
    for name in set(SURE) & set(riders):
        parts[name] = parts[name] * (nearby_most(own[name]) > 0)
    lit = {name: parts[COLOUR_OF[name]] > DARKEST for name in riders if name in COLOUR_OF}
    for rest, names in families(riders).items():
        # The trace is for where the colour has light and no part has.
        weights = {
            name: (parts[name] + np.float32(1e-12) * parts[name].any()) * lit.get(name, True)
            for name in (*names, rest)
        }
        scale = filled["Combined"][..., :3] / np.maximum(sum(weights.values()), 1e-20)
        parts |= {name: (weight * scale).astype(np.float32) for name, weight in weights.items()}
    for name in lit:
        parts[COLOUR_OF[name]] = bright_enough(parts[COLOUR_OF[name]], parts[name])
    for name, known in lit.items():
        light = parts[name] / np.maximum(parts[COLOUR_OF[name]], DARKEST)
        # As in Cycles, a channel that the surface does not reflect gets the others' mean.
        mean = light.sum(-1, keepdims=True) / known.sum(-1, np.float32, keepdims=True).clip(1)
        parts[name] = np.where(known, light, mean)
    return parts
