from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, outputs, values
from fdlsim.cli.invocation import current
from fdlsim.common.muting import muted
from fdlsim.fdl.document import parse_document, read_text

_TABLES = ("states", "attempts", "events", "spans")
_DELAYS = ("cold_start", "throttled", "platform_retries")


@click.command("run")
@common.file_argument
@click.option("--input", metavar="JSON|@FILE", help="The execution's input, in place of the scenario's.")
@common.seed_option
@common.set_option
@common.flow_options
@common.table_options
@outputs.force_option
@common.verbose_option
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
        scenario = scenario.replace(input=_input_of(input))
    outputs.check(folder=out, format=format, tables=_TABLES)
    with nullcontext() if as_json else muted(fdlsim.FlowWarning):  # the answer has the notes
        execution = fdlsim.run(scenario, seed=seed)
    outputs.write_tables(execution, out, format, _TABLES)
    if as_json:
        fields = ("status", "output", "error", "cause", "duration", "path")
        calls = [call._asdict() | {name: getattr(call, name) for name in _DELAYS} for call in execution.calls()]
        common.echo_json({name: getattr(execution, name) for name in fields} | {"attempts": calls})
    else:
        common.show(execution)


def _input_of(given: str) -> Any:
    if not given.startswith("@"):
        return values.value_of(given, "--input")
    file = given.removeprefix("@")
    current().inputs.append(Path(file))
    return parse_document(read_text(file), file).value
