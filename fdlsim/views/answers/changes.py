"""What differs between two scenarios, by address and in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fdlsim.common.addresses import format_address
from fdlsim.common.values import Json
from fdlsim.common.wording import listed
from fdlsim.fdl.edits import lookup
from fdlsim.fdl.flow import Flow
from fdlsim.scenario.activities import ErrorRate
from fdlsim.scenario.capacity import Workers
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path, Spec
from fdlsim.views.answers.privacy import is_public
from fdlsim.views.figures import setting_name, setting_text
from fdlsim.views.rendering.parts import Table

MOST_NAMED = 2  # in a headline
_LONGEST_NAMED = 24  # characters of a value in a headline
_WITHHELD = "(not shown)"


class Change(NamedTuple):
    """A setting's address, and its two values as text."""

    address: str
    today: str
    proposed: str

    @property
    def has_short_values(self) -> bool:
        values = self.today, self.proposed
        return _WITHHELD not in values and max(map(len, values)) <= _LONGEST_NAMED

    @property
    def as_object(self) -> str:
        """What follows the word "change", such as "Charge's timeout from 20 s to 3 s"."""
        name = setting_name(self.address)
        return f"{name} from {self.today} to {self.proposed}" if self.has_short_values else name

    @property
    def as_subject(self) -> str:
        return self.as_object if self.has_short_values else f"the change to {self.as_object}"


def in_words(changes: Sequence[Change]) -> str:
    """Return them as they follow the word "change"."""
    return listed(change.as_object for change in changes)


def changes_table(changes: Sequence[Change], proposed: str = "Proposed") -> Table:
    return Table(("Setting", "Today", proposed), changes)


def changes_between(a: Scenario, b: Scenario) -> list[Change]:
    """Return each setting that differs. Values that may be keys or customers' data are withheld."""
    return [
        Change(format_address(path), *(_text(path, each) for each in values))
        for path, *values in _differences((), _settings(a), _settings(b))
    ]


def _text(path: Path, value: Any) -> str:
    if value is None and path[0] in ("activities", "functions", "quotas"):
        return "unstated"
    if callable(value) and not isinstance(value, Spec):
        return "a function"
    if isinstance(value, Mapping | list | tuple | Flow | Scenario) and path[0] in (
        "states",
        "activities",
        "background",
    ):
        return "given"  # a whole state or mock, which may hold payloads
    return setting_text(value, format_address(path)) if is_public(path, value) else _WITHHELD


def _settings(scenario: Scenario) -> dict[str, Any]:
    """Return a scenario laid out as addresses reach it."""
    given = {name: value for name, value in scenario.given().items() if name != "flow"}
    flow = scenario.flow
    own = _by_state(flow) if isinstance(flow, Flow) else {"flow": {"Timeout": flow.timeout, **flow.settings}}
    return own | given | {"functions": scenario.all_functions}


def _by_state(flow: Flow) -> dict[str, Any]:
    """Return the definition with nested states beside their containers."""
    definition = flow.definition

    def own(value: Json) -> Json:
        if isinstance(value, list):
            return [*map(own, value)]
        if not isinstance(value, dict):
            return value
        return {key: own(each) for key, each in value.items() if key not in ("States", "steps")}

    states: dict[str, Json] = {}
    for state in flow.root.walk():
        name = state.name if state.name not in states else f"{state.name} (line {state.place.line})"
        states[name] = own(lookup(definition, state.path))
    return {"mode": flow.mode, "flow": own(definition), "states": states}


def _differences(path: Path, a: Any, b: Any) -> Iterator[tuple[Path, Any, Any]]:
    if a is b:
        return
    a, b = _opened(a, b), _opened(b, a)
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        for key in {**a, **b}:
            yield from _differences((*path, key), a.get(key), b.get(key))
    elif isinstance(a, list | tuple) and isinstance(b, list | tuple) and len(a) == len(b):
        for position, pair in enumerate(zip(a, b, strict=True)):
            yield from _differences((*path, position), *pair)
    elif a != b:
        yield path, a, b


def _opened(value: Any, other: Any) -> Any:
    """Return a value's own settings, if it can be compared with the other one setting at a time."""
    if isinstance(value, Scenario) and isinstance(other, Scenario):
        return _settings(value)
    if _is_one_number(value) and (other is None or _is_one_number(other)):
        return getattr(value, value.positional[0])
    if isinstance(value, Spec) and (type(value) is type(other) or (other is None and value.tag is None)):
        return value.given()
    is_table = isinstance(other, Mapping) or (isinstance(other, Spec) and other.tag is None)
    return {} if value is None and is_table and not _is_one_number(other) else value


def _is_one_number(value: Any) -> bool:
    """Tell whether it was, or could have been, written as a bare count or probability."""
    return isinstance(value, Workers | ErrorRate) and value.given().keys() == {value.positional[0]}
