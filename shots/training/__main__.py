"""Train both networks: `python -m shots.training`. Run it again to go on."""

import json
import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

import torch

from engine.networks import weights
from engine.networks.interpolator import Interpolator, InterpolatorConfig
from engine.networks.interval import IntervalConfig, IntervalNetwork
from shots.training import interpolator, interval
from shots.training.flags import add_shared_flags, usable_clips
from shots.training.variation import Clip


def keep_if_better[Network: (Interpolator, IntervalNetwork)](
    network: Network, path: Path, load: Callable[[Path], Network], loss: Callable[[Network], float]
) -> None:
    new, old = loss(network), loss(load(path)) if path.exists() else float("inf")
    print(f"{path.name}: validation loss {new:.3f}, against {old:.3f} before")
    if new < old:
        weights.save(network, path)


def train_interpolator(flags: Namespace, clips: list[Clip], held_out: list[Clip]) -> None:
    path = flags.weights / weights.INTERPOLATOR.name
    if flags.fine_tune:
        network = weights.load_interpolator(path).to(flags.device).requires_grad_()
    else:
        network = Interpolator(InterpolatorConfig(**flags.interpolator_config)).to(flags.device)
    validate = interpolator.validator(held_out, flags.device)

    def loss(network: Interpolator) -> float:
        return validate(network)[0]

    steps, checkpoint = flags.interpolator_steps, flags.run / "interpolator.pt"
    interpolator.fit(network, clips, lambda: loss(network), steps, flags.batch, checkpoint)
    keep_if_better(network, path, weights.load_interpolator, loss)


def train_interval(flags: Namespace, clips: list[Clip], held_out: list[Clip]) -> None:
    filler_path, path = (flags.weights / p.name for p in (weights.INTERPOLATOR, weights.INTERVAL))
    filler = weights.load_interpolator(filler_path).to(flags.device)
    cases, unseen = (interval.measure(filler, each, flags.plans) for each in (clips, held_out))
    network = IntervalNetwork(IntervalConfig(**flags.interval_config)).to(flags.device)

    def loss(network: IntervalNetwork) -> float:
        return interval.deviance(network.to(flags.device), unseen).item()

    # Another interpolator makes other errors.
    checkpoint = flags.run / f"interval-{zlib.crc32(filler_path.read_bytes()):08x}.pt"
    steps, batch = flags.interval_steps, 8 * flags.batch
    interval.fit(network, cases, lambda: loss(network), steps, batch, checkpoint)
    keep_if_better(network, path, weights.load_interval, loss)
    kept = weights.load_interval(path).to(flags.device)
    for scope, (ours, rule) in interval.rank_correlations(kept, unseen, len(held_out)).items():
        print(f"rank correlation {scope}: {ours:.3f}; the warp rule's: {rule:.3f}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_shared_flags(parser, run="training")
    add = parser.add_argument
    add("--weights", type=Path, default=weights.INTERPOLATOR.parent, help="folder for the results")
    add("--interpolator-steps", type=int, default=4000, help="0 keeps the present weights")
    add("--interval-steps", type=int, default=1000, help="0 keeps the present weights")
    add("--batch", type=int, default=4, help="pairs of frames a step; 8x for the interval network")
    add("--plans", type=int, default=4, help="plans whose fills are measured in each clip")
    add("--interval-config", type=json.loads, default={}, help="widths, as JSON")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--interpolator-config", type=json.loads, default={}, help="widths, as JSON")
    add("--fine-tune", action="store_true", help="start the interpolator from its present weights")
    flags = parser.parse_args()
    present = flags.weights / weights.INTERPOLATOR.name
    if (flags.fine_tune or not flags.interpolator_steps) and not present.exists():
        parser.error(f"{present} is missing: copy an interpolator there, or train a new one")
    clips, held_out = usable_clips(parser, flags.clips)
    for folder in flags.run, flags.weights:
        folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    if flags.interpolator_steps:
        train_interpolator(flags, clips, held_out)
    if flags.interval_steps:
        train_interval(flags, clips, held_out)


if __name__ == "__main__":
    main()
