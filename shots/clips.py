"""Render the training clips: `python -m shots.clips`. Run it again to go on."""

import argparse
import time
from collections import defaultdict
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from random import Random

import numpy as np
from safetensors.numpy import save_file

from blender_addon.messages import Request
from engine.blender import Worker, find_blender, run_module
from engine.exr import Passes
from engine.files import atomic
from engine.fill.sources import POOL_REACH
from engine.render import GUIDES, averaged, denoise, trace
from shots.cache import CACHE

# Lower seeds are left to the benchmark and the tests.
FIRST_SEED = 1000
KEYFRAMES = 3  # beside the two frames that have a truth
# How often a shot has each sample count.
SAMPLES = {16: 6, 32: 16, 64: 70, 128: 64, 256: 40, 512: 3, 1024: 1, 4096: 0.2}
BATCH = 10  # shots that one start of Blender builds


def recipe(seed: int, folder: Path, size: int) -> dict[str, object]:
    rng = Random(f"recipe {seed}")
    camera = rng.choices(("fixed", "slow", "fast"), (35, 45, 20))[0]
    return {
        "path": str(folder / f"{seed}.blend"),
        "seed": seed,
        "camera": camera,
        "width": size,
        "height": size,
        "frames": rng.randint(7, 11) if camera == "fast" else rng.randint(7, 25),
        "samples": rng.choices(list(SAMPLES), list(SAMPLES.values()))[0],
        # As a crop of a frame that is this wide.
        "zoom": rng.choice((128, 192, 256, 256, 384, 512, 1024)) / size,
        "hazards": True,
    }


def render_clip(worker: Worker, request: Request, seed: int) -> dict[str, np.ndarray]:
    """The truth of two frames in a row, and all that a plan could give the fill to make them."""
    rng = Random(f"clip {seed}")
    shot = worker.open(request)
    key_samples = shot.layers[0].samples
    probe_samples = min(max(key_samples // rng.choice((64, 32, 32, 32, 16, 16, 8)), 1), 32)
    same_seed = shot.fixed_camera and rng.random() < 0.85
    first = rng.choice(shot.frames[:-1])
    pair = [first, first + 1]
    others = [frame for frame in shot.frames if frame not in pair]
    keys = pair + rng.sample(others, min(KEYFRAMES, len(others)))
    usual = rng.choice((1, 2, 2, 4, 4, 8))
    found: dict[str, list[np.ndarray]] = defaultdict(list)

    def keep(kind: str, passes: Passes, samples: int) -> None:
        passes = passes | {"Denoised": denoise(worker, passes, exact=kind in ("key", "truth"))}
        names = ["Combined", *GUIDES] * (kind != "truth") + ["Vector"] * (kind == "probe")
        for name in ["Denoised", *names]:
            found[f"{kind}.{name}"].append(passes[name].clip(-6e4, 6e4).astype(np.float16))
        found[f"{kind}.Depth"].append(passes["Depth"])
        found[f"{kind}.samples"].append(np.array(samples))
        found[f"{kind}.frames"].append(np.array(frame - shot.frames[0]))

    for frame in shot.frames:
        probe = trace(worker, frame, probe_samples, seed=1 if same_seed else frame).passes
        keep("probe", probe, probe_samples)
        if -POOL_REACH <= frame - first <= POOL_REACH + 1:
            # Plans tend to give a place the same count on frame after frame.
            times = usual if rng.random() < 0.7 else rng.choice((1, 2, 4, 8, 16))
            more = min(probe_samples * times, key_samples // 2)
            extra = trace(worker, frame, more, seed=100 + frame).passes
            total = probe_samples + more
            keep("reduced", averaged(probe, extra, more / total), total)
        if frame in keys:
            keep("key", trace(worker, frame, None).passes, key_samples)
        if frame in pair:
            # Half a benchmark's truth: its noise is independent, so it only slows learning.
            samples = min(max(2 * key_samples, 256), 4096)
            keep("truth", trace(worker, frame, samples, seed=200 + frame).passes, samples)
    clip = {name: np.stack(frames) for name, frames in found.items()}
    return clip | {"same_seed": np.array(same_seed)}


def render_batch(seeds: list[int], flags: argparse.Namespace) -> None:
    blender = find_blender(None)
    with Worker(blender) as worker:
        assets = {"assets": flags.assets and str(flags.assets.absolute())}
        recipes = [recipe(seed, worker.exchange, flags.size) | assets for seed in seeds]
        run_module(blender, "shots.blender.generate", recipes=recipes)
        for seed in seeds:
            started, blend = time.perf_counter(), str(worker.exchange / f"{seed}.blend")
            request = Request(blend, threads=flags.threads, cycles_device=flags.cycles_device)
            clip = render_clip(worker, request, seed)
            with atomic(flags.folder / f"{seed}.safetensors") as path:
                save_file(clip, path)
            print(f"clip {seed}: {time.perf_counter() - started:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=400, help="clips to have in all")
    add("--size", type=int, default=64, help="of a side in pixels, a multiple of 16")
    add("--folder", type=Path, default=CACHE / "clips")
    add("--assets", type=Path, help="a folder with .jpg textures and .hdr skies")
    add("--cycles-device", type=str.upper, help="such as CUDA")
    add("--jobs", type=int, default=1, help="Blenders at a time")
    add("--threads", type=int, help="for each Blender")
    flags = parser.parse_args()
    if flags.size <= 0 or flags.size % 16:
        parser.error(f"--size {flags.size} is not a positive multiple of 16")
    flags.folder.mkdir(parents=True, exist_ok=True)
    seeds = range(FIRST_SEED, FIRST_SEED + flags.count)
    missing = [seed for seed in seeds if not (flags.folder / f"{seed}.safetensors").exists()]
    parts = [missing[start : start + BATCH] for start in range(0, len(missing), BATCH)]
    with Pool(flags.jobs) as pool:
        list(pool.imap_unordered(partial(render_batch, flags=flags), parts))


if __name__ == "__main__":
    main()
