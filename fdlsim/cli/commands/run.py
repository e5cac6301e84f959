import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fdlsim
from fdlsim.cli import common
from fdlsim.fdl.document import parse_document, read_text

if TYPE_CHECKING:
    from fdlsim.results.execution import Execution


@click.command("run")
@common.file_argument
@click.option("--input", metavar="JSON|@FILE", help="The execution's input, in place of the scenario's.")
@common.seed_option
@common.set_option
@common.flow_options
@common.table_options
@common.json_option
def command(
    file: Path,
    input: str | None,
    seed: int,
    settings: list[str],
    out: Path | None,
    format: str,
    as_json: bool,
    **flow: Any,
) -> None:
    """Run one execution of a scenario, or of a flow with no tasks.

    An execution that fails is a result, so the exit status is still 0.
    """
    scenario = common.open_scenario(file, settings, **common.load_options(**flow))
    if input is not None:
        source = (read_text(input[1:]), input[1:]) if input.startswith("@") else (input, "--input")
        scenario = scenario.replace(input=parse_document(*source).value)
    execution = fdlsim.run(scenario, seed=seed)
    if out is not None:
        from fdlsim.results.export import write_tables

        write_tables(execution, out, format, ["states", "attempts", "events"])
    if as_json:
        fields = ("status", "output", "error", "cause", "duration", "path")
        calls = [call._asdict() for call in execution.calls()]
        common.echo_json({name: getattr(execution, name) for name in fields} | {"attempts": calls})
    else:
        common.echo(_story(execution))


def _story(execution: "Execution") -> str:
    lines = [execution.timeline(), "", f"{execution.status} after {execution.duration:.6g} s"]
    if execution.succeeded:
        return "\n".join([*lines, json.dumps(execution.output, ensure_ascii=False)])
    return "\n".join([*lines, ": ".join(filter(None, [execution.error, execution.cause]))])
