"""Find out early whether interpolating would take longer than the full render."""

from statistics import median

import numpy as np

from engine.blender import Worker
from engine.chunks import Chunk, longest_chunk
from engine.job import Job
from engine.planner.choose import choose_fixed
from engine.planner.search import Costs
from engine.reel import Reel
from engine.render import trace
from engine.stages.costing import EXACT_DENOISE, pilot_shrink, stock_denoising
from engine.stages.planning import pose_chunk, quality_goal

# A shorter shot can lose only seconds, and its times are mostly noise.
FEWEST_FRAMES, FEWEST_SECONDS = 8, 60
# Frames rendered the stock way to time a visit; the first also loads the scene.
TRIAL_FRAMES = 2
# Of its sampling, the most that visiting a frame may take. We visit about twice.
DEAREST_VISIT = 0.5
LOAD_BOUND = "loading a frame takes too long beside sampling it"
# A chunk's prospects are judged after this many probes: at first their time, then their plan too.
LOOKS = 2, 4
FILL_COST = 3  # planning and filling a frame, in quick denoisings


def applies(job: Job) -> bool:
    """A budget or a baseline is the user's own choice of time."""
    by_quality = job.settings.budget is None and job.settings.method == "adaptive"
    return by_quality and job.retake is None and len(job.frames) >= FEWEST_FRAMES


def scout(job: Job, worker: Worker) -> None:
    """Time the loading and the sampling of a layer's first frame, on a very small render."""
    frame, grid = job.frames[0], job.grid
    # Beyond 10, adaptive subdivision cannot be made to keep its polygons.
    shrink = max(min(2 * pilot_shrink(grid), 10, grid.width // 4, grid.height // 4), 1)
    render = trace(worker, frame, None, shrink=shrink, motion=False, layer=job.index)
    seconds, load_s = render.seconds, max(render.seconds - render.tracing_s, 0)
    if render.on_gpu:
        shrink = pilot_shrink(grid, gpu=True)
        render = trace(worker, frame, None, shrink=shrink, motion=False, layer=job.index)
        seconds += render.seconds
    job.note(
        "scout",
        frame,
        seconds=seconds,
        load_s=load_s,
        sampling_s=render.tracing_s * shrink**2,
        samples=render.even_samples(render.passes["Debug Sample Count"] * job.layer.samples),
    )


def scouted(job: Job, name: str) -> float:
    """One of the scouts' figures, summed over the layers."""
    return float(sum(layer.record("scout", job.frames[0]).get(name, 0) for layer in job.layers))


def is_long(job: Job) -> bool:
    frame_s = scouted(job, "load_s") + scouted(job, "sampling_s")
    return (
        applies(job)
        and job.has_record("scout", job.frames[0])
        and frame_s * len(job.frames) >= FEWEST_SECONDS
    )


def may_be_load_bound(job: Job) -> bool:
    """The first load is the slowest, so only the stock way's second frame can say."""
    return scouted(job, "load_s") > DEAREST_VISIT * scouted(job, "sampling_s")


def is_load_bound(job: Job) -> bool:
    """Judge from the trial frames."""
    sampling_s, load_s = scouted(job, "sampling_s"), scouted(job, "load_s")
    visit_s = min(max(job.full_seconds(job.frames[TRIAL_FRAMES - 1]) - sampling_s, 0), load_s)
    # Cycles loads the scene afresh for each chunk's probes, and again for its tiles.
    reloads_s = 2 * (load_s - visit_s) / min(longest_chunk(job.shot), len(job.frames))
    return visit_s + reloads_s > DEAREST_VISIT * sampling_s


def would_lose(job: Job, probed: list[int], device: str) -> bool:
    """Whether a chunk would take longer than the full render, by the look of its first probes."""
    scout, levels = job.record("scout", job.frames[0]), np.array(job.levels)
    probes = [job.record("probe", frame) for frame in probed]
    # The quickest, since the first loads the scene and any may have been held up.
    probe = min(probes, key=lambda record: record["seconds"])
    tile_s, denoise_s = np.array(probe["tile_s"]), median(each["denoise_s"] for each in probes)
    counts = np.append(levels[:-1] - levels[0], scout["samples"]) / levels[0]
    visit_s = min(probe["call_s"], scout["load_s"])
    exact_s = denoise_s * EXACT_DENOISE
    stock_s = visit_s + tile_s.sum() * counts[-1] + exact_s * stock_denoising(job, probed[0])
    ours_s = probe["seconds"] + FILL_COST * (denoise_s + probe["riders_s"])
    if len(probed) == LOOKS[-1]:
        tracing = np.tile(tile_s[:, None] * counts, (len(probed), 1, 1))
        costs = Costs(tracing, visit_s, denoise_s + probe["riders_s"], exact_s + probe["riders_s"])
        reel = Reel(job, Chunk(probed, False, False), device)
        plan = choose_fixed(pose_chunk(reel, costs, True), quality_goal(job, len(probed)), False)
        ours_s += plan.seconds / len(probed)
    return bool(ours_s > stock_s)
