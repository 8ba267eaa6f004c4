"""Networks in safetensors files, with their configuration in the header."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from engine.files import atomic
from engine.networks.interpolator import Interpolator, InterpolatorConfig
from engine.networks.interval import IntervalConfig, IntervalNetwork

INTERPOLATOR = Path(__file__).with_name("interpolator.safetensors")
INTERVAL = Path(__file__).with_name("interval.safetensors")


def save(network: Interpolator | IntervalNetwork, path: Path) -> None:
    tensors = {name: tensor.half().contiguous() for name, tensor in network.state_dict().items()}
    with atomic(path) as partial:
        save_file(tensors, partial, {"config": json.dumps(asdict(network.config))})
        partial.chmod(0o644)


def _load[Network: (Interpolator, IntervalNetwork)](
    kind: type[Network], config: type, path: Path
) -> Network:
    with safe_open(path, "pt") as file:
        network = kind(config(**json.loads(file.metadata()["config"])))
    network.load_state_dict(load_file(path))
    return network.eval().requires_grad_(False)


def load_interpolator(path: Path = INTERPOLATOR) -> Interpolator:
    return _load(Interpolator, InterpolatorConfig, path)


def load_interval(path: Path = INTERVAL) -> IntervalNetwork:
    return _load(IntervalNetwork, IntervalConfig, path)
