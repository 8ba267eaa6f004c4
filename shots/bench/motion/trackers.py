"""The trackers that are compared. Each starts from no motion, and sees the same window."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import torch

from engine.motion import refine
from engine.motion.tracking import RADIUS, STEPS
from engine.motion.windows import BLUR
from shots.bench.motion.pairs import Floats, Pair


def predicted(pair: Pair) -> tuple[Floats, Floats]:  # positions [N, 2], predicted errors [N]
    template, image, points = map(torch.from_numpy, (pair.template, pair.image, pair.points))
    positions, errors = refine(template, image, points, points)
    return positions.numpy(), errors.numpy()


def lucas_kanade(pair: Pair) -> Floats:
    # It takes nothing but bytes.
    template, image = (
        (255 * picture.clip(0, 1)).round().astype(np.uint8)
        for picture in (pair.template, pair.image)
    )
    # A second level already reaches further than any of these shifts.
    found, *_ = cv2.calcOpticalFlowPyrLK(
        template,
        image,
        pair.points,
        None,
        winSize=[2 * RADIUS + 1] * 2,
        maxLevel=1,
        minEigThreshold=0,
    )
    return np.asarray(found)


def ecc(pair: Pair) -> Floats:
    """With its default stopping rule. Its own blur is off: on a crop, that spoils the rim."""
    positions, reach = pair.points.copy(), RADIUS + STEPS
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3
    for position, (x, y) in zip(positions, pair.points.astype(int).tolist(), strict=True):
        patch = pair.template[y - RADIUS : y + RADIUS + 1, x - RADIUS : x + RADIUS + 1]
        around = pair.image[y - reach : y + reach + 1, x - reach : x + reach + 1]
        warp = np.array([[1, 0, STEPS], [0, 1, STEPS]], np.float32)
        with suppress(cv2.error):  # It gives up on a patch by raising, and the guess stands.
            found = cv2.findTransformECC(patch, around, warp, cv2.MOTION_TRANSLATION, stop, None, 1)
            position += found[1][:, 2] - STEPS
    return positions


def blurred_ecc(pair: Pair) -> Floats:
    template, image = (cv2.GaussianBlur(p, (0, 0), BLUR) for p in (pair.template, pair.image))
    return ecc(replace(pair, template=template, image=image))


TRACKERS: dict[str, Callable[[Pair], Floats]] = {
    "Ours": lambda pair: predicted(pair)[0],
    "Lucas-Kanade": lucas_kanade,
    "ECC": ecc,
    "ECC, blurred": blurred_ecc,
}
