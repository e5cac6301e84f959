from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fdlsim
from fdlsim.cli import common, outputs, sampling, values

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario

_FIELDS = ("setting", "today", "value", "low", "high", "verdict", "direction", "is_factor", "target", "within")


@click.command("headroom")
@common.file_argument
@click.argument("setting")
@click.option("--to", metavar="VALUE", help="The furthest value to try.  [default: 100 times today's, or a hundredth]")
@sampling.target_options
@sampling.options
@sampling.table_option
def command(
    file: Path, setting: str, to: str | None, out: Path | None, report: Path | None, as_json: bool, **given: Any
) -> None:
    """Find how far SETTING can move before the target is lost. Exit with 1 unless it is met today.

    SETTING is an address, such as arrivals.rate, workers.payments or activities.Charge.scale.
    """
    from fdlsim.studies.trials import quietly

    scenario, arguments = sampling.open_study(file, given)
    outputs.check(out, report)
    with quietly():
        if to is not None:
            arguments["to"] = _furthest(setting, to, scenario)
        room = fdlsim.headroom(scenario, setting, **sampling.target_arguments(given), **arguments)
    if as_json:
        statement, *notes = common.told([room.statement, *room.notes])
        figures = {name: getattr(room, name) for name in _FIELDS}
        common.echo_json({"statement": statement, **figures, "table": sampling.records(room.table), "notes": notes})
    else:
        common.show(room)
    outputs.write_table(room.table, out)
    outputs.write_report(room, report)
    if not room:
        raise SystemExit(common.NOT_MET)


def _furthest(setting: str, text: str, scenario: "Scenario") -> Any:
    """Read it as one value of ``--vary``, so that 5s and 20% work where the setting is a time or a share."""
    read = values.value_of(text, "--to")
    if not isinstance(read, str):
        return read
    first, *more = values.values_of([f"{setting}={text}"], scenario)[setting.strip()]
    return text if more else first
