"""Train both networks: `python -m shots.training`. Run it again to go on."""

import argparse
import json
import zlib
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
    add("--interpolator-steps", type=int, default=4000, help="0 keeps the present weights")
    add("--interval-steps", type=int, default=1000, help="0 keeps the present weights")
    add("--fine-tune", action="store_true", help="start the interpolator from its present weights")
    add("--batch", type=int, default=4, help="pairs of frames a step; 8x for the interval network")
    add("--plans", type=int, default=4, help="plans whose fills are measured in each clip")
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
        if arguments.fine_tune:
            filler = weights.load_interpolator(filler_path).to(device).requires_grad_()
        validate = interpolator.validator(held_out, device)

        def loss(network: Interpolator) -> float:
            return validate(network)[0]

        checkpoint = arguments.run / "interpolator.pt"
        interpolator.fit(filler, clips, lambda: loss(filler), steps, batch, checkpoint)
        keep_if_better(filler, filler_path, weights.load_interpolator, loss)

    if steps := arguments.interval_steps:
        filler = weights.load_interpolator(filler_path).to(device)
        cases, unseen = (interval.measure(filler, c, arguments.plans) for c in (clips, held_out))
        network = IntervalNetwork(IntervalConfig(**arguments.interval_config)).to(device)

        def deviance(network: IntervalNetwork) -> float:
            return interval.deviance(network.to(device), unseen).item()

        # Another interpolator makes other errors.
        checkpoint = arguments.run / f"interval-{zlib.crc32(filler_path.read_bytes()):08x}.pt"
        interval.fit(network, cases, lambda: deviance(network), steps, 8 * batch, checkpoint)
        path = arguments.weights / weights.INTERVAL.name
        keep_if_better(network, path, weights.load_interval, deviance)
        network = weights.load_interval(path).to(device)
        for scope, (ours, rule) in interval.rank_correlations(
            network, unseen, len(held_out)
        ).items():
            print(f"rank correlation {scope}: {ours:.3f}; the warp rule's: {rule:.3f}")


if __name__ == "__main__":
    main()
