"""Read a frame from the job's folder."""

from collections.abc import Sequence

import numpy as np
import torch

from engine.exr import Passes, read_passes
from engine.fill.frame import Frame, Setting
from engine.job import Job


def read_frame(job: Job, frame: int, with_tiles: bool) -> Passes:
    if with_tiles and job.has_pixels("tiles", frame):
        return read_passes(job.pixels("tiles", frame))[0]
    passes, _ = read_passes(job.pixels("probe", frame))
    samples = np.full_like(passes["Depth"], job.levels[0])
    clean = {
        name.replace(" Probe", "", 1): pixels
        for name, pixels in passes.items()
        if name.startswith("Denoised Probe")
    }
    return passes | clean | {"Samples": samples}


def setting(job: Job) -> Setting:
    shot, samples = job.shot, job.layer.samples
    return Setting(samples, job.same_seed, shot.has_denoiser, job.settings.features_only)


def load_frame(
    job: Job, number: int, device: str, with_tiles: bool = False, riders: Sequence[str] = ()
) -> Frame:
    passes = read_frame(job, number, with_tiles)
    tensors = {name: torch.from_numpy(pixels).to(device) for name, pixels in passes.items()}
    return Frame.from_passes(tensors, setting(job), job.shot.exposure, job.shot.step, riders)
