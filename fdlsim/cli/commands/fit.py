import shlex
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, histories, outputs
from fdlsim.views.rendering.parts import Code


@click.command("fit")
@common.file_argument
@histories.options
@click.option("-o", "--out", type=outputs.FILE, help="[default: FLOW.fitted.scenario.yaml]")
@outputs.force_option
@click.option(
    "--keep-payloads",
    is_flag=True,
    help="Keep whole inputs and results, which may hold private data. By default only what decides the run is kept.",
)
@common.flow_options
def command(
    file: Path,
    history: list[str],
    out: Path | None,
    keep_payloads: bool,
    mode: str | None,
    name: str | None,
    variables: list[str],
    **layout: Any,
) -> None:
    """Fit mocks to a history, and write them as a scenario file.

    FILE is a flow, or a scenario that supplies what the history does not measure. Each HISTORY is a file, folder or
    pattern of CloudFlow's or SWF's JSON, a table of attempts
    (CSV, Excel, Parquet or JSON), or a request log of Function Compute.
    """
    from fdlsim.histories.fitting.requests import logged_requests
    from fdlsim.views.answers.histories import fit_answer

    out = out or common.scenario_beside(file, name, ".fitted.scenario.yaml")
    base = common.open_scenario(file, **common.load_options(mode, name, variables))
    outputs.note_history(history)
    outputs.check(out)
    results = histories.read(history, base.fdl, layout)
    with warnings.catch_warnings(record=True, action="always", category=fdlsim.FlowWarning) as doubts:
        scenario = fdlsim.fit(base, results, keep_payloads=keep_payloads)
    with outputs.writing(out):
        scenario.save(out)
    noun = "execution" if logged_requests(results, base) is None else "request"
    told = fit_answer(scenario, noun, [str(each.message) for each in doubts])
    next_step = Code(f"Wrote {out}. Try: fdlsim simulate {shlex.quote(str(out))}")
    common.show(replace(told, details=[next_step]))
