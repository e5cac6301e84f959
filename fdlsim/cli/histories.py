"""The arguments with which a command is given a history."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import fdlsim
from fdlsim.cli import common
from fdlsim.fdl.flow import Flow
from fdlsim.histories.readers.headings import UNITS

if TYPE_CHECKING:
    from fdlsim.results.results import Results

options = common.stacked(
    click.argument("history", nargs=-1, required=True),
    click.option(
        "--column", "columns", multiple=True, metavar="OURS=THEIRS", help="Name a table's column, as in state=Step."
    ),
    click.option("--time-format", metavar="FORMAT", help="Of a table's times, as in '%d/%m/%Y %H:%M:%S'."),
    click.option("--unit", type=click.Choice(list(UNITS)), help="Of a table's numeric times.  [default: s]"),
    click.option("--encoding", metavar="NAME", help="Of CSV and JSON files, such as gb18030.  [default: utf-8]"),
)


def read(sources: Sequence[str], flow: Flow | None, given: dict[str, Any]) -> "Results":
    """Read a history as the options above say. ``given`` may hold a command's other options too."""
    columns = common.assignments(given["columns"], "--column")
    others = {name: given[name] for name in ("time_format", "unit", "encoding")}
    return fdlsim.read_history(sources, flow, columns=columns, **others)
