"""The training loop that both networks share. It resumes from its last checkpoint."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from engine.files import atomic

CHECKPOINT_STEPS = 500


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def stream[Made](make: Callable[[int], Made], seeds: range, device: torch.device) -> Iterator[Made]:
    """What `make` gives for each seed. Beside a GPU, the cores make it ahead of time."""
    workers = 0 if device.type == "cpu" else torch.get_num_threads() - 1
    loader: DataLoader[Made] = DataLoader(
        seeds,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=make,  # type: ignore[arg-type]
        num_workers=workers,
        pin_memory=workers > 0,
        # Forked workers share the clips.
        multiprocessing_context="fork" if workers else None,
    )
    return iter(loader)


def train(
    network: nn.Module,
    loss_of_batch: Callable[[Random], Tensor],
    validate: Callable[[], float],
    steps: int,
    rate: float,
    checkpoint: Path,
) -> None:
    # Muon learns much faster than Adam in a short run, but takes only matrices.
    kernels = [weight for weight in network.parameters() if weight.ndim == 4]
    matrices = [nn.Parameter(weight.data.view(len(weight), -1)) for weight in kernels]
    optimisers = [
        torch.optim.Muon(matrices, rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam([weight for weight in network.parameters() if weight.ndim != 4], rate),
    ]
    first = 0
    if checkpoint.exists():
        first, weights, states = torch.load(checkpoint, "cpu")
        network.load_state_dict(weights)
        for optimiser, state in zip(optimisers, states, strict=True):
            optimiser.load_state_dict(state)
    if first >= steps:
        print(f"{checkpoint} has had its steps: ask for more, or use another --run folder.")
    started, losses = time.perf_counter(), []
    for step in range(first, steps):
        network.zero_grad()
        loss = loss_of_batch(Random(step))
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1, error_if_nonfinite=True)
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = None if kernel.grad is None else kernel.grad.reshape_as(matrix)
        for optimiser in optimisers:
            # Warm up, hold, then fall to nothing over the last 60%.
            share = min((step + 1) / 100, 1, (1 - step / steps) / 0.6)
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
        losses.append(loss.detach())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            states = [optimiser.state_dict() for optimiser in optimisers]
            with atomic(checkpoint) as partial, partial.open("wb") as file:
                torch.save((step + 1, network.state_dict(), states), file)
            print(
                f"step {step + 1}: training {torch.stack(losses).mean():.3f},"
                f" validation {validate():.3f}, {time.perf_counter() - started:.0f} s",
                flush=True,
            )
            losses.clear()
