from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, sampling
from fdlsim.language.output import write_whole

_FIELDS = ("verdict", "statement", "settings", "persistent_verdict", "diff", "outside", "seed", "executions", "notes")


@click.command("tune")
@common.file_argument
@sampling.vary_option
@click.option("--target", type=float, required=True, help="The share that must succeed, --within the time.")
@click.option("--minimize", default="cost", show_default=True, help="workers, a column such as p99, or an address.")
@sampling.cap_option
@sampling.options
@sampling.table_option
@click.option("--patch", type=common.OUTPUT, help="Write the diff, if the target is met.")
def command(
    file: Path,
    vary: list[str],
    target: float,
    minimize: str,
    cap: int | None,
    out: Path | None,
    patch: Path | None,
    report: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Find the settings that meet a target at least cost. Exit with 1 if none is shown to."""
    from fdlsim.analysis.trials import quietly

    scenario, arguments = sampling.open_study(file, given)
    with quietly():
        best = fdlsim.tune(scenario, sampling.values_of(vary), target=target, minimize=minimize, cap=cap, **arguments)
    if as_json:
        tables = {name: sampling.records(getattr(best, name)) for name in ("front", "ties")}
        fields = {name: getattr(best, name) for name in _FIELDS}
        common.echo_json({**fields, "summary": best.summary.to_dict("index"), **tables})
    else:
        common.echo(best)
    sampling.write_table(best.table, out)
    common.write_report(best, report)
    if best.verdict != "met":
        raise SystemExit(common.NOT_MET)
    if patch is not None:
        write_whole(patch, best.diff.encode())
