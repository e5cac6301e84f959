from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, outputs, sampling


@click.command("assess")
@common.file_argument
@sampling.target_options
@sampling.options
def command(file: Path, report: Path | None, as_json: bool, **given: Any) -> None:
    """Say whether a scenario meets its slo, or --target. Exit with 1 unless it is shown to."""
    from fdlsim.studies.trials import quietly

    scenario, arguments = sampling.open_study(file, given)
    outputs.check(report)
    with quietly():
        answer = fdlsim.assess(scenario, **sampling.target_arguments(given), **arguments)
    outputs.write_report(answer, report)
    if as_json:
        common.echo_json(sampling.answer_fields(answer))
    else:
        common.show(answer)
    if not answer:
        raise SystemExit(common.NOT_MET)
