import warnings
from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, histories, outputs, values


@click.command("replay")
@common.file_argument
@histories.options
@click.option("--within", type=values.TIME, help="Also give the share of all arrivals that succeed within so long.")
@click.option("--good", multiple=True, metavar="STATE", help="An end state that counts as success.")
@common.seed_option
@common.set_option
@common.flow_options
@common.table_options
@common.report_option
@outputs.force_option
@common.json_option
@common.verbose_option
def command(
    file: Path,
    history: list[str],
    within: float | None,
    good: list[str],
    seed: int,
    settings: list[str],
    out: Path | None,
    format: str,
    report: Path | None,
    as_json: bool,
    mode: str | None,
    name: str | None,
    variables: list[str],
    **layout: Any,
) -> None:
    """Run a history's own executions under a changed flow, and set the result beside the record.

    FILE is a flow, which is fitted to the history first, or a scenario from which to draw what the record lacks.
    """
    import pandas as pd

    from fdlsim.results.results import TABLES
    from fdlsim.views.answers.histories import replay_answer

    scenario = common.open_scenario(file, **common.load_options(mode, name, variables))
    outputs.note_history(history)
    outputs.check(report, folder=out, format=format, tables=TABLES)
    changes = values.changes_of(settings)
    source = scenario if common.is_scenario_file(file) or scenario.fdl is None else scenario.fdl
    with warnings.catch_warnings(action="ignore", category=fdlsim.FlowWarning):  # the notes show them
        recorded = histories.read(history, scenario.fdl, layout)
        replayed = fdlsim.replay(source, recorded, changes, seed=seed)
    told = replay_answer(replayed, within, good or None)
    outputs.write_tables(replayed, out, format, TABLES)
    outputs.write_report(replayed, report, within=within, good=good or None)
    if as_json:
        before, after = (each.summary(within, good=good or None) for each in (recorded, replayed))
        table = pd.DataFrame({"recorded": before["estimate"], "replayed": after["estimate"]}, after.index)
        notes = [f"Recorded: {before.notes[0]}", f"Replayed: {after.notes[0]}", *after.notes[1:]]
        common.echo_json({"summary": table.to_dict("index"), "notes": common.told(notes)})
    else:
        common.show(told)
