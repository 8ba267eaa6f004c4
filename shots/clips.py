"""Render the training clips: `python -m shots.clips`. Run it again to go on."""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
from safetensors.numpy import save_file

from blender_addon.messages import Request
from engine.blender import Worker, find_blender, run_module
from engine.exr import Passes
from engine.files import atomic
from engine.render import GUIDES, averaged, denoise, trace
from shots.cache import CACHE

# Lower seeds are left to the benchmark and the tests.
FIRST_SEED = 1000
SIZE = 64
RICH_FRAMES = 4
BATCH = 20  # shots that one start of Blender builds


def recipe(seed: int, folder: Path) -> dict[str, object]:
    rng = Random(f"recipe {seed}")
    camera = rng.choices(("fixed", "slow", "fast"), (4, 4, 2))[0]
    return {
        "path": str(folder / f"{seed}.blend"),
        "seed": seed,
        "camera": camera,
        "width": SIZE,
        "height": SIZE,
        "frames": rng.randint(5, 9) if camera == "fast" else rng.randint(6, 25),
        "samples": rng.choice((64, 128, 256, 256)),
        "zoom": rng.choice((1.5, 3, 4, 4, 6, 12)),
        "hazards": True,
    }


def render_clip(worker: Worker, blend: Path, seed: int) -> dict[str, np.ndarray]:
    """A probe of each frame, and of a few rich frames a reduced and a key render too."""
    rng = Random(f"clip {seed}")
    shot = worker.open(Request(str(blend)))
    probe_samples = max(2, shot.samples // rng.choice((64, 32, 32, 32, 16, 16, 8)))
    same_seed = shot.fixed_camera and rng.random() < 0.85
    rich = sorted(rng.sample(shot.frames, RICH_FRAMES))
    found: dict[str, list[np.ndarray]] = defaultdict(list)

    def keep(kind: str, passes: Passes, samples: int) -> None:
        passes = passes | {"Denoised": denoise(worker, passes, exact=kind == "key")}
        for name in ["Combined", "Denoised", *GUIDES] + ["Vector"] * (kind == "probe"):
            found[f"{kind}.{name}"].append(passes[name].clip(-6e4, 6e4).astype(np.float16))
        found[f"{kind}.Depth"].append(passes["Depth"])
        found[f"{kind}.samples"].append(np.array(samples))

    for frame in shot.frames:
        probe = trace(worker, frame, probe_samples, seed=1 if same_seed else frame).passes
        keep("probe", probe, probe_samples)
        if frame in rich:
            more = shot.samples // rng.choice((16, 8, 8, 4))
            extra = trace(worker, frame, more, seed=100 + frame).passes
            total = probe_samples + more
            keep("reduced", averaged(probe, extra, more / total), total)
            # A seed each, or a target would share its noise with the keys that it is made from.
            keep("key", trace(worker, frame, shot.samples, seed=200 + frame).passes, shot.samples)
    return {name: np.stack(frames) for name, frames in found.items()} | {
        "rich": np.array(rich) - shot.frames[0],
        "same_seed": np.array(same_seed),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=98, help="clips to have in all")
    parser.add_argument("--folder", type=Path, default=CACHE / "clips")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.count)
    missing = [seed for seed in seeds if not (arguments.folder / f"{seed}.safetensors").exists()]
    blender = find_blender(None)
    for start in range(0, len(missing), BATCH):
        batch = missing[start : start + BATCH]
        with Worker(blender) as worker:
            recipes = [recipe(seed, worker.exchange) for seed in batch]
            run_module(blender, "shots.blender.generate", recipes=recipes)
            for seed in batch:
                started = time.perf_counter()
                clip = render_clip(worker, worker.exchange / f"{seed}.blend", seed)
                with atomic(arguments.folder / f"{seed}.safetensors") as partial:
                    save_file(clip, partial)
                print(f"clip {seed}: {time.perf_counter() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main()
