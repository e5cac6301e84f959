"""Reading what is typed after an option: times, shares, settings, and lists and ranges of them."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click

from fdlsim.common import units
from fdlsim.common.addresses import parse_address
from fdlsim.fdl.document import parse_document

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario

_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'""")
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_WITH_UNIT = re.compile(r"[0-9.]+\s*(?:%|[^\W\d]+)")
_END = rf"\s*({_NUMBER})\s*(%|[^\W\d]*)\s*"
_RANGE = re.compile(rf"{_END}\.\.{_END}(?::{_END})?")
_TIME_IN_FLOW = re.compile(r"(timeout|seconds|duration)$", re.IGNORECASE)
_DATA_IN_FLOW = {"Parameters", "serviceParams", "InputConstructor", "OutputConstructor", "ItemConstructor"}


class _Quantity(click.ParamType[float]):
    def __init__(self, name: str, read: Callable[[str], float]) -> None:
        self.name, self._read = name, read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            number = self._read(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if number < 0:
            self.fail(f"must be 0 or more, not {value}", param, ctx)
        return number


TIME = _Quantity("time", units.seconds)
SHARE = _Quantity("share", units.share)


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    """Split each ``NAME=VALUE``."""
    pairs = [text.partition("=") for text in texts]
    for name, equals, _ in pairs:
        if not equals:
            hint = units.full_width_hint("＝" if "＝" in name else name).replace("type ':'", "type '='")
            raise click.BadParameter(f"{name!r} needs an = and a value.{hint}", param_hint=option)
    return {name.strip(): value for name, _, value in pairs}


def value_of(text: str, option: str) -> Any:
    """Read a value as it would be written in a file."""
    if text.lstrip().startswith(("[", "{")) and (mark := re.search("[，：]", _QUOTED.sub("", text))):
        # YAML would take it, and what is on both sides of it, for one piece of text.
        hint = units.full_width_hint(mark[0]).strip()
        raise click.BadParameter(f"{hint} If it is part of some text, put that in quotes.", param_hint=option)
    return parse_document(text, option).value


def changes_of(texts: Iterable[str], option: str = "--set") -> dict[str, Any]:
    """Read each ``ADDRESS=VALUE``."""
    given = assignments(texts, option).items()
    return {address: _in_flows_unit(address, value_of(text, option), option) for address, text in given}


def values_of(texts: list[str], scenario: "Scenario") -> dict[str, Iterable[Any]]:
    """Read each ``--vary``. Times and shares become numbers, so that they can be ordered and plotted."""
    values: dict[str, Iterable[Any]] = {}
    for address, text in assignments(texts, "--vary").items():
        if span := _RANGE.fullmatch(text):
            values[address] = _range_of(span, address, scenario)
        else:
            listed = value_of(text if text.lstrip().startswith("[") else f"[{text}]", "--vary")
            values[address] = [_as_setting(address, each, scenario) for each in listed]
    if len(values) < len(texts):
        raise click.BadParameter("an address is given twice. List its values together", param_hint="--vary")
    return values


def _range_of(span: re.Match[str], address: str, scenario: "Scenario") -> Iterable[float]:
    first, first_unit, last, last_unit, step, step_unit = span.groups()
    if step is None and first_unit == last_unit:
        step, step_unit = "1", first_unit
    if step is None or len({bool(unit) for unit in (first_unit, last_unit, step_unit)}) > 1:
        message = f"{span[0]!r} needs a step, with a unit on all three numbers or on none, as in 500ms..2s:250ms"
        raise click.BadParameter(message, param_hint="--vary")

    def exactly(number: str, unit: str) -> Decimal:
        value = _as_setting(address, number + unit, scenario) if unit else Decimal(number)
        if isinstance(value, str):
            raise click.BadParameter(
                f"{address} is neither a time nor a share, so {value!r} cannot be in its range", param_hint="--vary"
            )
        return Decimal(str(value))

    start, end, stride = exactly(first, first_unit), exactly(last, last_unit), exactly(step, step_unit)
    if not stride:
        raise click.BadParameter(f"the step of {span[0]!r} must be above 0", param_hint="--vary")
    # Lazily, since the study refuses a range that is too long.
    return (_plain(start + steps * stride) for steps in range(math.floor((end - start) / stride) + 1))


def _as_setting(address: str, value: Any, scenario: "Scenario") -> Any:
    """Return the number that a time or a share stands for at this address. Anything else is left as it is."""
    from fdlsim.scenario.settings import setting_at

    value = _in_flows_unit(address, value, "--vary")
    if not (isinstance(value, str) and _WITH_UNIT.fullmatch(value)):
        return value
    # Only the field knows whether 5m is five minutes, or text such as an input.
    read = setting_at(scenario.vary({address: value}), address)
    return read if isinstance(read, int | float) else value


def _in_flows_unit(address: str, value: Any, option: str) -> Any:
    """FDL has no units, so a time or a percentage for one of a flow's fields is made a bare number here."""
    if not (isinstance(value, str) and _WITH_UNIT.fullmatch(value)):
        return value
    try:
        path = parse_address(address)
        if path[0] not in ("states", "flow") or _DATA_IN_FLOW.intersection(path):
            return value
        if _TIME_IN_FLOW.search(str(path[-1])):
            return _plain(Decimal(str(units.seconds(value))))
        if str(path[-1]).endswith("Percentage"):
            return _plain(Decimal(str(units.share(value))) * 100)
    except ValueError as error:
        raise click.BadParameter(f"{address}: {error}", param_hint=option) from None
    return value


def _plain(number: Decimal) -> float:
    return int(number) if number == int(number) else float(number)
