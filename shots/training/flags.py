"""The flags that training and the ablations share."""

from argparse import ArgumentParser
from pathlib import Path

import torch

from shots.cache import CACHE
from shots.training.examples import load_clips
from shots.training.variation import Clip


def add_shared_flags(parser: ArgumentParser, run: str) -> None:
    add = parser.add_argument
    add("--clips", type=Path, default=CACHE / "clips", help="folder of the clips")
    add("--run", type=Path, default=CACHE / run, help="folder for checkpoints")
    add("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")


def usable_clips(parser: ArgumentParser, folder: Path) -> tuple[list[Clip], list[Clip]]:
    """The clips to train on, and those held out."""
    clips, held_out = load_clips(folder)
    if not (clips and held_out):
        parser.error(f"{folder} has too few clips: run `python -m shots.clips`")
    if len({clip["probe.Depth"].shape[1] for clip in clips + held_out}) > 1:
        parser.error(f"{folder} has clips of several sizes: give each size its own folder")
    return clips, held_out
