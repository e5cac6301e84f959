from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, outputs, sampling, values


@click.command("compare")
@common.file_argument
@click.argument("other", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--change", multiple=True, metavar="ADDRESS=VALUE", help="Change a setting in the proposal only.")
@sampling.options
@sampling.table_option
def command(
    file: Path,
    other: Path | None,
    change: list[str],
    out: Path | None,
    report: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Say whether a change is better or worse than FILE as it is today.

    The proposal is a --change, or OTHER: a scenario, or another version of the flow to run in FILE's world.
    --set applies to both sides.
    """
    from fdlsim.studies.trials import quietly

    if other is None and not change:
        raise click.UsageError("give a second file, or --change ADDRESS=VALUE")
    a, arguments = sampling.open_study(file, given)
    b = a
    if other is not None and common.is_scenario_file(other):
        b = common.open_scenario(other, given["settings"])
    elif other is not None:
        options = common.load_options(given["mode"], given["name"], given["variables"])
        options.setdefault("mode", a.flow.mode)
        flow = common.load_flow(other, **options)
        b = a.replace(flow=flow).vary(values.changes_of(given["settings"]))
    b = b.vary(values.changes_of(change, "--change"))
    outputs.check(out, report)
    with quietly():
        comparison = fdlsim.compare(a, b, **arguments)
    outputs.write_table(comparison.rename_axis("figure"), out)
    outputs.write_report(comparison, report)
    changed = comparison.changed
    if as_json:
        rows = {"comparison": comparison.to_dict("index"), **sampling.other_end_fields(comparison)}
        common.echo_json(
            {
                **rows,
                "better": comparison.better,
                "changed": sampling.records(changed),
                "notes": common.told(comparison.notes),
            }
        )
    else:
        common.show(comparison)
