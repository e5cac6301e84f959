"""Reading a definition's attributes, and collecting every problem instead of stopping at the first."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from fdlsim.common.errors import Place, Problem, did_you_mean
from fdlsim.common.values import Json, is_number, show
from fdlsim.expressions.location import Location
from fdlsim.fdl.document import Document, KeyPath

_NUMBER_AS_TEXT = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")


def as_number(value: Json) -> float | None:
    """Return a number, also one written as text, or None."""
    if isinstance(value, str) and _NUMBER_AS_TEXT.fullmatch(value):
        return float(value)
    return float(value) if is_number(value) else None


@dataclass
class Report:
    """What one compilation finds."""

    document: Document
    edited: Collection[KeyPath] = ()  # by `vary`: an unknown attribute there is a misspelt setting
    steps: bool = False
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    misspelt: list[Problem] = field(default_factory=list)  # unknown attributes that are errors
    ignored: list[Problem] = field(default_factory=list)  # the others, which often explain an error

    def suggest(self, word: str, choices: Iterable[str]) -> str:
        # Each suggestion is a slow pass over the choices, which a huge broken file would make quadratic.
        return did_you_mean(word, choices) if len(self.errors) + len(self.misspelt) + len(self.ignored) < 100 else ""


@dataclass
class Fields:
    """One mapping of a definition. A null attribute counts as absent, and a reader gives None for a bad one."""

    report: Report
    value: Mapping[str, Json]
    path: KeyPath
    owner: str  # "state 'Charge'"

    def __contains__(self, key: str) -> bool:
        return self.value.get(key) is not None

    def place(self, *keys: str | int) -> Place:
        return self.report.document.place(self.path + keys)

    def site(self, *keys: str | int) -> Location:
        label = "".join(f"[{key}]" if isinstance(key, int) else f".{key.removesuffix('.$')}" for key in keys)
        return Location(self.place(*keys), f"{self.owner}, {label[1:]}", self.report.steps)

    def error(self, message: str, *keys: str | int) -> None:
        self.report.errors.append(Problem(self.place(*keys), f"{self.owner} {message}"))

    def warn(self, message: str, *keys: str | int) -> None:
        self.report.warnings.append(Problem(self.place(*keys), f"{self.owner} {message}"))

    def refuse(self, key: str, reason: str) -> None:
        value = self.value[key]
        if isinstance(value, str) and "${" in value and "variables=" not in reason:
            reason += " Fill the placeholder with `variables=`."
        self.error(f"has {key}: {show(value)}, but {reason}", key)

    def doubt(self, key: str, reason: str) -> None:
        self.warn(f"has {key}: {show(self.value[key])}, but {reason}", key)

    def require(self, *keys: str) -> None:
        for key in keys:
            if key not in self:
                self.error(f"has no {key}, which is required.", key)

    def allow(self, known: Collection[str], advice: Mapping[str, str] = {}) -> None:
        """Report other attributes. Those in ``advice`` come from another language, and are always errors."""
        for key in self.value:
            if key not in known:
                self._report_unknown(key, known, hint=_foreign_hint(advice.get(key, ""), known))

    def _report_unknown(self, key: str, known: Collection[str], hint: str) -> None:
        path = (*self.path, key)
        place = self.report.document.place(path, key=True)
        # A setting that was varied must not be ignored, or the variation would silently change nothing.
        edited = any(path[: len(edit)] == edit[: len(path)] for edit in self.report.edited)
        fatal = bool(hint) or edited or self.report.steps
        hint = hint or self.report.suggest(key, known) or f" It takes {', '.join(known)}."
        message = f"{self.owner} has {show(key)}, which is not one of its attributes"
        if fatal:
            self.report.misspelt.append(Problem(place, f"{message}.{hint}"))
        else:
            self.report.ignored.append(Problem(place, f"{message}, and is ignored.{hint}"))

    def text(self, key: str) -> str | None:
        """Read text. An unquoted whole number is taken as its digits, as in ``Code: 404``."""
        value = self.value.get(key)
        if value is None or isinstance(value, str):
            return value
        if type(value) is int:
            return str(value)
        self.refuse(key, "it must be text. Put it in quotes.")
        return None

    def one_of(self, key: str, choices: Collection[str]) -> str | None:
        value = self.value.get(key)
        if value is None or (isinstance(value, str) and value in choices):
            return value
        listing = f"one of {', '.join(choices)}" if len(choices) > 2 else " or ".join(choices)
        self.refuse(key, f"it must be {listing}.{did_you_mean(value, choices) if len(choices) > 1 else ''}")
        return None

    def flag(self, key: str) -> bool:
        value = self.value.get(key)
        if value is not None and not isinstance(value, bool):
            self.refuse(key, "it must be true or false, without quotes.")
        return bool(value)

    def number(self, key: str, low: float = 0, high: float = math.inf, *, note: str = "") -> float | None:
        if key not in self:
            return None
        number = as_number(self.value[key])
        if number is None or not low <= number <= high:
            span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            self.refuse(key, f"it must be a number {span}{note}.")
            return None
        if isinstance(self.value[key], str) and key != "Timeout":  # which is documented as text
            self.doubt(key, "CloudFlow documents a number, without quotes. It is read as one.")
        return number

    def seconds(self, key: str, low: float = 0, high: float = math.inf, *, note: str = "") -> float | None:
        seconds = self.number(key, low, high, note=note)
        if seconds is not None and not seconds.is_integer():
            self.doubt(key, "CloudFlow documents only whole seconds. It is simulated as written.")
        return seconds

    def count(self, key: str, low: int = 0) -> int | None:
        number = self.number(key, low)
        if number is not None and not (number.is_integer() and number <= 2**63):
            self.refuse(key, "it must be a whole number that fits 64 bits.")
        return None if number is None else int(number)

    def mapping(self, key: str) -> "Fields | None":
        value = self.value.get(key)
        if isinstance(value, dict):
            return Fields(self.report, value, (*self.path, key), f"{key} of {self.owner}")
        if value is not None:
            self.refuse(key, "it must be a mapping.")
        return None

    def items(self, key: str) -> list[Json]:
        value = self.value.get(key)
        if value is not None and not isinstance(value, list):
            self.refuse(key, "it must be a list, each entry starting with '- '.")
        return value if isinstance(value, list) else []

    def mappings(self, key: str) -> "list[Fields]":
        entries = []
        for index, value in enumerate(self.items(key)):
            if isinstance(value, dict):
                entries.append(Fields(self.report, value, (*self.path, key, index), f"{key}[{index}] of {self.owner}"))
            else:
                self.error(f"has {show(value)} in {key}, where a mapping is needed.", key, index)
        return entries

    def target(self, key: str, siblings: Collection[str], everywhere: Iterable[str] = ()) -> str | None:
        """Read the name of a state in the same scope."""
        name = self.text(key)
        if name is not None and name not in siblings:
            missing = "its list has no such step" if self.report.steps else "its scope has no such state"
            outside = " That one is in another scope, and a transition cannot leave its own."
            near = self.report.suggest(name, siblings)
            self.refuse(key, f"{missing}.{outside if name in everywhere else near}")
        return name


def _foreign_hint(advice: str, known: Collection[str]) -> str:
    """Advice is a whole sentence, or else FDL's name for the attribute, which helps only where that is allowed."""
    if advice in known:
        return f" Write {advice} here."
    return f" {advice}" if " " in advice else ""
