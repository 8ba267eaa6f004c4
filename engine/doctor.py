"""`inbetween doctor`: what a render would use, and what to do about whatever is missing."""

import shutil
import sys
import warnings
from argparse import Namespace
from dataclasses import asdict, dataclass
from importlib.metadata import version
from textwrap import shorten

from blender_addon.messages import InbetweenError
from engine.blender import Worker, choose_blender, find_blender, is_version
from engine.command import choose_device, machine
from engine.embedded import is_installed
from engine.progress import tell

BACK_ENDS = {"gpu": "Triton", "cpu": "numba", "reference": "plain torch"}


@dataclass(frozen=True)
class Finding:
    found: str
    advice: str = ""
    fatal: bool = False  # whether a render would fail


def examine_blender(choice: str | None) -> dict[str, Finding]:
    _, name = choose_blender(choice)
    if is_version(name) and not is_installed(name):
        advice = "The first render downloads it (400 MB). Or name your own with --blender."
        return {"Blender": Finding(f"embedded {name}, not installed yet", advice)}
    try:
        with Worker(find_blender(choice)) as worker:
            about = worker.call("about")
    except InbetweenError as error:
        advice = "Install Blender 5.2 or later, and name it with --blender or INBETWEEN_BLENDER."
        return {"Blender": Finding(str(error), advice, fatal=True)}
    denoiser = Finding(
        "none: this Blender was built without OpenImageDenoise",
        "Frames are right, but keep some noise. Blender from blender.org has the denoiser.",
    )
    return {
        "Blender": Finding(f"{about['version']} ({'embedded' if is_version(name) else name})"),
        "Denoiser": Finding("OpenImageDenoise") if about["has_denoiser"] else denoiser,
    }


def examine_device(device: str) -> Finding:
    facts = machine(device)
    if device != "cpu":
        return Finding(f"{device} ({facts['device']})" if device == "cuda" else device)
    found = f"cpu ({facts['processor']}, {facts['threads']} threads)"
    if shutil.which("nvidia-smi") and choose_device("auto", None) == "cpu":
        advice = "torch cannot use the NVIDIA GPU: update its driver, then set up the engine again."
        return Finding(found, advice)
    return Finding(found)


def brief(cause: object) -> str:
    return shorten(str(cause), 200, placeholder="...")


def examine_kernels(device: str) -> Finding:
    """Run them, since Triton compiles only then, and needs a C compiler to."""
    import torch

    from triton_kernels.backends import backend
    from triton_kernels.splat import splat
    from triton_kernels.synthesis import synthesise

    try:
        with warnings.catch_warnings(record=True, action="always") as warned:
            image = torch.ones(1, 3, 8, 8, device=device)
            moved, _ = splat(image, 0 * image[:, :2], image[:, 0])
            sources, ones = moved[:, None], image[:, :1]
            blended = synthesise(sources, ones > 0, image, sources, ones, ones, 3)
        torch.testing.assert_close(blended, image, rtol=0, atol=1e-3)
    except Exception as error:  # A driver or a compiler may fail in any way.
        advice = "Set up the engine again." if device == "cpu" else "Use the CPU as the device."
        return Finding(f"they fail: {brief(error)}", advice, fatal=True)
    name = BACK_ENDS[backend("triton_kernels.splat", image).__name__.rpartition(".")[2]]
    # A Triton kernel that fails its trial warns, and hands over to the reference.
    if refusals := [each.message for each in warned if "plain torch runs" in str(each.message)]:
        advice = "That is right, but slower. Triton needs a C compiler and Python's headers."
        return Finding(brief(refusals[0]), advice)
    if name == BACK_ENDS["reference"] and device == "cuda":
        package = "triton-windows" if sys.platform == "win32" else "triton"
        return Finding(name, f"That is right, but slower: install {package} beside the engine.")
    return Finding(name)


def doctor(flags: Namespace) -> None:
    findings = {"Engine": Finding(f"{version('inbetween')}, with torch {version('torch')}")}
    findings |= examine_blender(flags.blender)
    device = choose_device(flags.device, None)
    findings |= {"Device": examine_device(device), "Kernels": examine_kernels(device)}
    lines = [
        f"{name:10}{each.found}" + (f"\n{'':10}{each.advice}" if each.advice else "")
        for name, each in findings.items()
    ]
    tell(flags.progress, "\n".join(lines), findings={k: asdict(v) for k, v in findings.items()})
    if failed := [name for name, each in findings.items() if each.fatal]:
        raise InbetweenError(f"A render would fail: see {' and '.join(failed)}.")
