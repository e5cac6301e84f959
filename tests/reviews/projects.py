"""Small projects to review. Their flows have no tasks unless they need them, so that they give few findings."""

import json
from pathlib import Path

import yaml
from click.testing import CliRunner

from fdlsim.cli import main


def stray(*names, name="tested", **attributes):
    """Return a flow in which nothing leads to these states. The first is on line 8, and each takes three lines."""
    states = [{"Type": "Succeed", "Name": "Start"}, *({"Type": "Pass", "Name": each, "End": True} for each in names)]
    top = {"Type": "StateMachine", "SpecVersion": "v1", "Name": name, "StartAt": "Start", "States": states}
    return yaml.safe_dump(top | attributes, sort_keys=False, width=10_000)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def review(*arguments):
    return CliRunner().invoke(main, ["review", "--jobs=1", *map(str, arguments)], catch_exceptions=False)


def answer(*arguments):
    return json.loads(review("--format=json", *arguments).stdout)


def found(*arguments, code="unreachable", key="findings"):
    return [(each["file"], each["state"]) for each in answer(*arguments)[key] if each["code"] == code]
