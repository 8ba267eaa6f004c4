"""A job's tasks in each scheduler's own language. No shell sees their arguments."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from engine.farm.tasks import KINDS, Task

type Graph = dict[Task, list[Task]]

LONGEST_NAME = 128  # of an Open Job Description job


def openjd(graph: Graph, name: str, folder: Path, command: Path) -> str:
    """In JSON, which is YAML too. Users' text is only in defaults, where {{ }} means nothing."""
    counts, steps = Counter(task.kind for task in graph), list[dict[str, Any]]()
    for kind in filter(counts.get, KINDS):
        numbers = {"name": "Number", "type": "INT", "range": f"0-{counts[kind] - 1}"}
        action = {
            "command": "{{Param.Command}}",
            "args": ["task", "{{Param.Job}}", kind, "{{Task.Param.Number}}"],
            "cancelation": {"mode": "NOTIFY_THEN_TERMINATE"},
        }
        step = {
            "name": kind,
            "parameterSpace": {"taskParameterDefinitions": [numbers]},
            "script": {"actions": {"onRun": action}},
        }
        # Only whole steps can depend on each other.
        steps.append(step | ({"dependencies": [{"dependsOn": steps[-1]["name"]}]} if steps else {}))
    # Strings, since a PATH's default must lie in the template's own folder.
    parameters = [
        ("Name", "".join(filter(str.isprintable, name))[:LONGEST_NAME], "The job's name."),
        ("Job", str(folder), "The job's folder, on shared storage."),
        ("Command", str(command), "The inbetween command on the workers."),
    ]
    template = {
        "specificationVersion": "jobtemplate-2023-09",
        "name": "{{Param.Name}}",
        "parameterDefinitions": [
            {"name": key, "type": "STRING", "default": default, "description": description}
            for key, default, description in parameters
        ],
        "steps": steps,
    }
    return json.dumps(template, indent=2, ensure_ascii=False) + "\n"


def flamenco(graph: Graph, name: str, folder: Path, command: Path) -> str:
    scripts = Environment(
        loader=PackageLoader(__package__, ""), undefined=StrictUndefined, keep_trailing_newline=True
    )
    # Flamenco replaces {variables} in arguments and has no escape, but a URI holds no braces.
    return scripts.get_template("flamenco.js.jinja").render(
        label=f"Inbetween: {name}",
        folder=folder.as_uri(),
        command=str(command),
        tasks=[(*task, [need.name for need in needs]) for task, needs in graph.items()],
    )


WRITERS: dict[str, Callable[[Graph, str, Path, Path], str]] = {
    "openjd": openjd,
    "flamenco": flamenco,
}
