import os
import re
import shlex
from pathlib import Path
from typing import Any

import click

from fdlsim.cli import common
from fdlsim.common.saving import write_whole
from fdlsim.fdl.loading import load
from fdlsim.simulation.starter.search import starter

_HEADER = """\
# The input and results below are made up from the fields that the flow reads. The durations are placeholders:
# they run, but earn no verdict. Put in a measured one, and delete `placeholder: true` beside it. For example:
#   duration: {lognormal: {median: 0.2, p99: 0.7}}
#   errors: {FC.ResourceThrottled: 0.01}
"""


@click.command("init")
@common.file_argument
@common.flow_options
def command(file: Path, **flow: Any) -> None:
    """Write FLOW.scenario.yaml beside a flow, with an input and a mock for every task.

    With --name, the file is FLOW.NAME.scenario.yaml.
    """
    from fdlsim.scenario.writing import scenario_text

    options = common.load_options(**flow)
    first = starter(load(file, **options))
    fields = {
        "flow": {"path": file.name, **options} if options else file.name,
        "input": first.input,
        "activities": {
            name: {"duration": mock["duration"], "placeholder": True} | mock for name, mock in first.activities.items()
        },
    }
    text = _HEADER + scenario_text(fields)
    chosen = "." + re.sub(r"[^\w-]", "_", options["name"]) if "name" in options else ""  # a file may hold several
    target = file.with_name(f"{file.stem}{chosen}.scenario.yaml")
    if os.path.lexists(target):
        raise click.UsageError(f"{target} exists already, and was left as it is.")
    write_whole(target, text.encode())
    common.echo(f"Wrote {target}. Try: fdlsim run {shlex.quote(str(target))}")
    if first.failure:
        common.echo(f"No values were found that make the flow succeed, so edit them first: {first.failure}")
