"""Train both networks: `python -m shots.training`. Run it again to go on."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import torch

from engine.networks import weights
from engine.networks.interpolator import Interpolator, InterpolatorConfig
from engine.networks.interval import IntervalConfig, IntervalNetwork
from shots.cache import CACHE
from shots.training import interpolator, interval
from shots.training.examples import load_clips


def keep_if_better[Network: (Interpolator, IntervalNetwork)](
    network: Network, path: Path, load: Callable[[Path], Network], loss: Callable[[Network], float]
) -> None:
    new, old = loss(network), loss(load(path)) if path.exists() else float("inf")
    print(f"{path.name}: validation loss {new:.3f}, against {old:.3f} before")
    if new < old:
        weights.save(network, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--clips", type=Path, default=CACHE / "clips")
    add("--run", type=Path, default=CACHE / "training", help="folder for checkpoints")
    add("--weights", type=Path, default=weights.INTERPOLATOR.parent, help="folder for the results")
    add("--interpolator-steps", type=int, default=3000, help="0 keeps the present weights")
    add("--interval-steps", type=int, default=2000, help="0 keeps the present weights")
    add("--batch", type=int, default=8, help="examples a step; the interval network takes 4x")
    add("--cases", type=int, default=24, help="fills to measure in each clip")
    add("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    add("--interpolator-config", type=json.loads, default={}, help="widths, as JSON")
    add("--interval-config", type=json.loads, default={}, help="widths, as JSON")
    arguments = parser.parse_args()
    clips, held_out = load_clips(arguments.clips)
    if not (clips and held_out):
        parser.error(f"{arguments.clips} has too few clips: run `python -m shots.clips`")
    for folder in arguments.run, arguments.weights:
        folder.mkdir(parents=True, exist_ok=True)
    filler_path = arguments.weights / weights.INTERPOLATOR.name
    device, batch = arguments.device, arguments.batch
    torch.manual_seed(0)

    if steps := arguments.interpolator_steps:
        filler = Interpolator(InterpolatorConfig(**arguments.interpolator_config)).to(device)
        loss = interpolator.validator(held_out, device)
        checkpoint = arguments.run / "interpolator.pt"
        interpolator.fit(filler, clips, lambda: loss(filler), steps, batch, checkpoint)
        keep_if_better(filler, filler_path, weights.load_interpolator, loss)

    if steps := arguments.interval_steps:
        filler = weights.load_interpolator(filler_path).to(device)
        cases, unseen = (interval.measure(filler, c, arguments.cases) for c in (clips, held_out))
        network = IntervalNetwork(IntervalConfig(**arguments.interval_config)).to(device)

        def deviance(network: IntervalNetwork) -> float:
            return interval.deviance(network.to(device), unseen).item()

        checkpoint = arguments.run / "interval.pt"
        interval.fit(network, cases, lambda: deviance(network), steps, 4 * batch, checkpoint)
        path = arguments.weights / weights.INTERVAL.name
        keep_if_better(network, path, weights.load_interval, deviance)


if __name__ == "__main__":
    main()
