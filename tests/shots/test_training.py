from argparse import ArgumentParser
from random import Random

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from blender_addon.messages import Request
from engine.blender import Worker
from engine.fill.tracks import fetch, normalised, pixel_grid
from engine.networks import weights
from engine.networks.interpolator import Interpolator, InterpolatorConfig, conv
from engine.networks.interval import IntervalConfig, IntervalNetwork
from shots import clips, demo
from shots.bench.catalogue import BUILT_IN
from shots.training import ablations, examples, interpolator, interval, loop, variation
from shots.training.flags import usable_clips


@pytest.fixture(scope="module")
def clip(blender, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    recipe = clips.recipe(5, folder, size=32) | {"frames": 5, "samples": 16}
    clips.run_module(blender, "shots.blender.generate", recipes=[recipe])
    with Worker(blender) as worker:
        made = clips.render_clip(worker, Request(recipe["path"]), 5)
    save_file(made, folder / "5.safetensors")
    return examples.load_clips(folder)[0][0]


def test_no_measured_shot_is_trained_on():
    assert max(recipe["seed"] for recipe in [*BUILT_IN.values(), demo.RECIPE]) < clips.FIRST_SEED


def test_too_few_clips_and_mixed_sizes_are_refused(tmp_path, capsys):
    for seed, size, cause in (1, 16, "too few"), (examples.HELD_OUT, 32, "several sizes"):
        save_file({"probe.Depth": np.ones((2, size, size, 1))}, tmp_path / f"{seed}.safetensors")
        with pytest.raises(SystemExit):
            usable_clips(ArgumentParser(), tmp_path)
        assert cause in capsys.readouterr().err


def test_varying_a_clip_keeps_its_motion_true():
    ramp = pixel_grid(torch.zeros(8, 8)).permute(1, 2, 0)[..., [0, 1, 0]]
    # The second frame is the first, moved 1 to the right and 2 down.
    clip = {"probe.Combined": torch.stack([ramp, ramp - torch.tensor([1, 2, 1])])}
    clip["probe.Vector"] = torch.tensor([-1.0, 2, -1, 2]).expand(2, 8, 8, 4)
    clip["key.frames"], clip["truth.frames"], true = torch.tensor([0]), torch.tensor([0, 1]), 0
    for seed in range(60):
        varied = variation.turned(variation.backwards(clip) if seed % 2 else clip, Random(seed))
        assert varied["key.frames"].tolist() == [seed % 2]
        assert varied["truth.frames"].tolist() == [0, 1]
        first, second = varied["probe.Combined"].permute(0, 3, 1, 2)
        onward = varied["probe.Vector"][0, 0, 0, 2:] * torch.tensor([-1, 1])
        points = pixel_grid(first) + onward.view(2, 1, 1)
        true += torch.allclose(fetch(second, points)[:, 3, 3], first[:, 3, 3])
    assert 50 < true < 60  # The rest have wrong motion on purpose.


def test_a_cut_and_new_light_treat_a_frame_s_probe_and_key_alike(clip):
    clip = clip | {"key.Combined": clip["probe.Combined"][clip["key.frames"]]}
    for seed in range(10):
        rng = Random(seed)
        varied = variation.relit(variation.cut(clip, variation.turned(clip, rng), rng), rng)
        assert (varied["key.Combined"] == varied["probe.Combined"][clip["key.frames"]]).all()
        assert (varied["key.Combined"] != clip["key.Combined"]).any()


def test_both_networks_learn_and_load_at_other_widths(clip, tmp_path):
    torch.manual_seed(0)
    filler = Interpolator(InterpolatorConfig(encoder=4, trunk=(8, 8, 8), windows=(3, 1)))
    pairs = interpolator.stacked(interpolator.prepare(clip, Random(seed)) for seed in range(2))
    network = IntervalNetwork(IntervalConfig(fine=4, coarse=4))
    cases = interval.measure(filler, [clip], plans=2)
    for name, model, loss, load in [
        ("a", filler, lambda m: interpolator.loss_db(m, pairs), weights.load_interpolator),
        ("b", network, lambda m: interval.deviance(m, cases), weights.load_interval),
    ]:
        before = loss(model).item()
        loop.train(model, lambda _, m=model, f=loss: f(m), float, 20, 0.1, tmp_path / f"{name}.pt")
        weights.save(model, tmp_path / name)
        assert loss(load(tmp_path / name)).item() < before - 0.05


def test_an_error_that_follows_the_motion_is_no_flicker(clip):
    *sources, _, places, seen = interpolator.stacked([interpolator.prepare(clip, Random(1))])
    places = normalised(pixel_grid(seen.float()) * 0.5 + 2, seen)[None]
    batch = [*sources, torch.zeros(1, 2, 4, 32, 32), places, seen | True]
    steady, pulsing = (
        interpolator.errors(
            lambda _, g=gaps: torch.tensor(g).view(2, 1, 1, 1).expand(2, 4, 32, 32), batch
        )
        for gaps in ([0.01, 0.01], [0.01, -0.01])
    )
    assert steady[0].item() == pytest.approx(pulsing[0].item())
    assert steady[1].item() == pytest.approx(0, abs=1e-12)
    assert pulsing[1].item() == pytest.approx(4 * pulsing[0].item(), rel=1e-3)


def test_every_ablation_differs_from_the_shipped_design(clip):
    losses = set()
    for variant in ablations.VARIANTS.values():
        torch.manual_seed(0)
        batch = interpolator.stacked([interpolator.prepare(clip, Random(0), variant.mode)])
        loss = interpolator.loss_db(Interpolator(variant.config, variant.band), batch)
        loss.backward()
        assert loss.isfinite()
        losses.add(loss.item())
    assert len(losses) == len(ablations.VARIANTS)


def test_training_resumes_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 3)

    def run(name, stop_after=99):
        torch.manual_seed(0)
        network, calls = conv(2, 2), iter(range(stop_after))

        def loss(rng):
            next(calls)
            return (network(torch.ones(1, 2, 3, 3)) - rng.random()).square().mean()

        loop.train(network, loss, float, 8, 0.1, tmp_path / name)
        return network.state_dict()

    with pytest.raises(StopIteration):
        run("broken", stop_after=4)
    torch.testing.assert_close(run("broken", stop_after=5), run("whole"))
