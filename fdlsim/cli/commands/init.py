import shlex
from pathlib import Path
from typing import Any

import click

from fdlsim.cli import common, outputs
from fdlsim.common.wording import counted
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.writing import scenario_text
from fdlsim.simulation.starter.search import Starter, starter
from fdlsim.views.answers.answer import Answer
from fdlsim.views.rendering.parts import Code

_HEADER = """\
# The input and results below are made up from the fields that the flow reads. The durations are placeholders:
# they run, but earn no verdict. Put in a measured one, and delete `placeholder: true` beside it. For example:
#   duration: {lognormal: {median: 0.2, p99: 0.7}}
#   errors: {FC.ResourceThrottled: 0.01}
"""
_ON_FUNCTIONS = "# These limits come from the template, and override it. Delete one to follow the template again.\n"


@click.command("init")
@common.file_argument
@common.flow_options
@outputs.force_option
def command(file: Path, **flow: Any) -> None:
    """Write FLOW.scenario.yaml beside a flow, with an input and a mock for every task.

    With --name, the file is FLOW.NAME.scenario.yaml.
    """
    options = common.load_options(**flow)
    loaded = common.load_flow(file, **options)
    target = common.scenario_beside(file, options.get("name"), ".scenario.yaml")
    outputs.check(target)
    first = starter(loaded)
    fields = {
        "flow": {"path": file.name, **options} if options else file.name,
        "input": first.input,
        "activities": {
            name: {"duration": mock["duration"], "placeholder": True} | mock for name, mock in first.activities.items()
        },
    }
    outputs.write(target, (_HEADER + scenario_text(fields) + _functions_text(loaded)).encode())
    common.show(_answer(target, first))


def _answer(target: Path, first: Starter) -> Answer:
    headline = f"Wrote {target}, with a made-up input and {counted(len(first.activities), 'made-up mock')}."
    if first.failure:
        headline = f"Wrote {target}, but no made-up values make the flow succeed, so edit them first."
    on_durations = "The durations are placeholders, and earn no verdict. Put in measured ones, or use `fdlsim fit`."
    next_step = Code(f"Try: fdlsim run {shlex.quote(str(target))}")
    return Answer(headline, [first.failure, next_step], [on_durations] if first.activities else [])


def _functions_text(flow: Flow) -> str:
    """Return the template's limits on the functions that the flow calls."""
    called = {call.function for call in flow.function_calls.values()}
    limits = {name: dict(own) for name, own in flow.declared.limits.items() if name in called and own}
    return _ON_FUNCTIONS + scenario_text({"functions": limits}) if limits else ""
