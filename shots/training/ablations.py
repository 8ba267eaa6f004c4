"""Train variants of the interpolator alike, and print their table. Run it again to go on."""

import argparse
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import relu, unfold

from engine.files import read_json, write_json
from engine.networks.interpolator import Band, Interpolator, InterpolatorConfig, conv
from shots.training import interpolator
from shots.training.examples import Mode
from shots.training.flags import add_shared_flags, usable_clips
from triton_kernels.synthesis import synthesise


def weighed(logits: Tensor, gaps: Tensor, mask: Tensor) -> Tensor:
    """The softmax of [B, SOURCES, H, W], applied to the sources."""
    return (logits.float().masked_fill(~mask, -1e30).softmax(1)[:, :, None] * gaps).sum(1)


def windows(images: Tensor, size: int) -> Tensor:  # [B, C, H, W] -> [B, C, size * size, H, W]
    patches = unfold(images, size, padding=size // 2)
    return patches.view(*images.shape[:2], -1, *images.shape[2:])


class NoScales(Band):
    def blend(self, queries: Tensor, scales: Tensor, *rest: Tensor) -> Tensor:
        return super().blend(queries, 0 * scales, *rest)


class NoBiases(Band):
    def blend(self, queries: Tensor, scales: Tensor, biases: Tensor, *rest: Tensor) -> Tensor:
        return super().blend(queries, scales, 0 * biases, *rest)


class DotProduct(Band):
    def blend(
        self, queries: Tensor, scales: Tensor, biases: Tensor, gaps: Tensor, mask: Tensor
    ) -> Tensor:
        likeness = (queries[:, None] * self.keys_of(gaps)).sum(2)
        return weighed(2 * biases + (1 + scales) * likeness, gaps, mask)


class Affinity(Band):
    """One feature for each source stands for both query and key."""

    def blend(
        self, queries: Tensor, scales: Tensor, biases: Tensor, gaps: Tensor, mask: Tensor
    ) -> Tensor:
        keys = torch.cat([self.keys_of(gaps), biases[:, :, None]], 2)
        return synthesise(gaps, mask, keys[:, 0], keys, 1 + scales, 0 * biases, self.window)


class NoSlopes(Band):
    def forward(self, features: Tensor, gaps: Tensor, mask: Tensor) -> Tensor:
        queries, scales, biases, _ = self.read(features)
        return self.blend(queries, scales, biases, gaps, mask)


class DirectColour(Band):
    def forward(self, features: Tensor, gaps: Tensor, mask: Tensor) -> Tensor:
        return self.read(features)[1][:, :4] / 50


class DirectKernels(Band):
    """A weight for each source, times one for each pixel of the window."""

    def __init__(self, width: int, key_size: int, window: int) -> None:
        super().__init__(width, key_size, window)
        self.taps = conv(width, window**2, 1)
        assert self.taps.bias is not None
        self.taps.bias.data[window**2 // 2] += 5

    def forward(self, features: Tensor, gaps: Tensor, mask: Tensor) -> Tensor:
        taps: Tensor = self.taps(relu(features)).float().softmax(1)
        blend = weighed(2 * self.read(features)[2], gaps, mask)
        return (windows(blend, self.window) * taps[:, None]).sum(2)


@dataclass(frozen=True)
class Variant:
    band: type[Band] = Band
    config: InterpolatorConfig = field(default_factory=InterpolatorConfig)
    mode: Mode = "usual"


VARIANTS = {
    "shipped": Variant(),
    "no-probe-colour": Variant(mode="features only"),
    "no-key-tiles": Variant(mode="no keys"),
    "no-scales": Variant(NoScales),
    "no-biases": Variant(NoBiases),
    "dot-product": Variant(DotProduct),
    "direct-colour": Variant(DirectColour),
    "affinity-kernels": Variant(Affinity),
    "direct-11x11-kernels": Variant(DirectKernels, InterpolatorConfig(windows=(11,))),
    "multi-scale-direct-kernels": Variant(DirectKernels, InterpolatorConfig(windows=(3,) * 4)),
    "no-slopes": Variant(NoSlopes),
    "window-3x3": Variant(config=InterpolatorConfig(windows=(3, 1, 1, 1))),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_shared_flags(parser, run="ablations")
    add = parser.add_argument
    add("names", nargs="*", choices=VARIANTS, metavar="VARIANT", help=", ".join(VARIANTS))
    add("--steps", type=int, default=300)
    add("--batch", type=int, default=2)
    flags = parser.parse_args()
    clips, held_out = usable_clips(parser, flags.clips)
    flags.run.mkdir(parents=True, exist_ok=True)
    print("| Variant | PSNR, dB | Flicker, dB below peak |\n| --- | --- | --- |")
    for name in flags.names or VARIANTS:
        variant, result = VARIANTS[name], flags.run / f"{name}-{flags.steps}x{flags.batch}.json"
        if not result.exists():
            torch.manual_seed(0)
            network = Interpolator(variant.config, variant.band).to(flags.device)
            length = flags.steps, flags.batch
            interpolator.fit(
                network, clips, float, *length, result.with_suffix(".pt"), variant.mode
            )
            write_json(
                result, interpolator.validator(held_out, flags.device, variant.mode)(network)
            )
        error, flicker = read_json(result)
        print(f"| {name} | {-error:.2f} | {-flicker:.2f} |", flush=True)


if __name__ == "__main__":
    main()
