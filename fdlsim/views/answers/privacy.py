"""Settings as a report may show them. Text in Parameters, inputs and results may be a key, and is withheld."""

import numbers
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from fdlsim.common.addresses import parse_address
from fdlsim.views.text import ViewError

if TYPE_CHECKING:
    from fdlsim.studies.sweep import Sweep
    from fdlsim.studies.tune import Recommendation

Study = TypeVar("Study", "Sweep", "Recommendation")
# Under these there are only times, counts, error codes and names of states, functions and rate limits.
_PUBLIC = {
    "Retry",
    "retry",
    "Errors",
    "Next",
    "Default",
    "goto",
    "duration",
    "errors",
    "timeouts",
    "function",
    "rate_limit",
}
_PUBLIC_ROOTS = {"workers", "arrivals", "faults", "deciders", "quotas", "functions", "rate_limits"}
_PRIVATE = {"Parameters", "serviceParams", "input", "returns", "raw_result", "job"}


def is_public(path: tuple[str | int, ...], value: object) -> bool:
    if value is None or isinstance(value, bool):
        return True
    if path[0] == "background" and len(path) > 2:
        return is_public(path[2:], value)
    if _PRIVATE & set(path):  # a small number is a limit or an interval, but a long one may be a PIN or an account
        return isinstance(value, numbers.Real) and abs(float(value)) < 100_000
    return isinstance(value, numbers.Real) or path[0] in _PUBLIC_ROOTS or bool(_PUBLIC & set(path))


def refuse_if_private(address: str, value: object) -> None:
    if not is_public(parse_address(address), value):
        raise ViewError(f"a report would show the value of {address}, and large numbers in payloads are withheld")


def discreet(study: Study) -> Study:
    """Return a sweep or a recommendation in which each private value is called by a number."""
    aliases: dict[tuple[str, str], str] = {}
    for address in study.addresses:
        private = dict.fromkeys(
            repr(each) for each in study.table[address] if not is_public(parse_address(address), each)
        )
        aliases |= {(address, text): f"(value {number})" for number, text in enumerate(private, 1)}

    def in_table(table: pd.DataFrame) -> pd.DataFrame:
        addresses = {address for address, _ in aliases}
        return table.assign(
            **{name: [aliases.get((name, repr(each)), each) for each in table[name]] for name in addresses}
        )

    def in_note(note: str) -> str:
        for (address, text), alias in aliases.items():
            note = note.replace(f"{address}={text}", f"{address}={alias}")
        return note

    changes: dict[str, Any] = {"notes": tuple(map(in_note, study.notes))}
    changes |= {name: in_table(getattr(study, name)) for name in ("table", "front", "ties") if hasattr(study, name)}
    if settings := getattr(study, "settings", None):
        changes["passed_over"] = in_note(getattr(study, "passed_over", ""))
        changes["settings"] = {name: aliases.get((name, repr(each)), each) for name, each in settings.items()}
    return replace(study, **changes)
