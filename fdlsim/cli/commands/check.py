import warnings
from pathlib import Path
from typing import Any

import click

from fdlsim.checks.findings import Finding, Findings, check
from fdlsim.cli import common
from fdlsim.cli.messages import with_options
from fdlsim.common.errors import DefinitionError, FlowWarning
from fdlsim.testing.flow_files import choices_in


@click.command("check")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@common.flow_options
@common.json_option
def command(files: list[Path], strict: bool, as_json: bool, **flow: Any) -> None:
    """Report what is wrong with flows, or with scenario files and their flows, without running them."""
    findings: list[Finding] = []
    for file in files:
        options = common.load_options(**flow)
        for choice in [{}] if "name" in options else choices_in(file):
            findings += _findings_of(file, options | choice)
    findings = list(dict.fromkeys(findings))  # the flows of one file may share a definition
    if as_json:
        common.echo_json([_fields(each) for each in findings])
    else:
        common.tell(Findings(findings))  # never wrapped, since editors read its lines
    if any(each.code == "invalid" for each in findings):
        raise click.exceptions.Exit(common.BAD_INPUT)
    failing = ("error", "warning") if strict else ("error",)
    if any(each.severity in failing for each in findings):
        raise click.exceptions.Exit(common.NOT_MET)


def _findings_of(file: Path, options: dict[str, Any]) -> list[Finding]:
    try:
        with warnings.catch_warnings(action="ignore", category=FlowWarning):  # they are among the findings
            return check(common.open_flow(file, **options))
    except DefinitionError as error:
        return [Finding(problem.place, "invalid", "error", problem.message) for problem in error.problems]


def _fields(finding: Finding) -> dict[str, Any]:
    return vars(finding.place) | {
        "code": finding.code,
        "severity": finding.severity,
        "message": with_options(finding.message),
        "state": finding.state,
        "fix": with_options(finding.fix),
    }
