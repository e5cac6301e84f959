"""What a table's headings say: which column each is, and in what unit."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fdlsim.common.errors import HistoryError, did_you_mean

# Each column, then its other names, best first. Case, spaces and punctuation do not count.
COLUMNS = {
    "replication": "",
    "execution": "executionname executionid runid workflowid",
    "state": "statename step stepname task taskname activity activityname activitytype",
    "item": "",
    "visit": "",
    "attempt": "attemptnumber try",
    "scheduled": "scheduledat scheduledtime scheduletime queuedat",
    "started": "startedat startedtime start starttime",
    "ended": "endedat endedtime end endtime finished finishedat stoppedtime",
    "duration": "latency elapsed elapsedtime",
    "outcome": "status",
    "error": "errorcode",
    "cause": "errormessage",
    "task_list": "",
    "worker": "",
    "work_ended": "",
    "timeout": "timeouttype",
    "took_effect": "",
    "cold_start": "coldstartlatency coldstartduration",
    "is_cold_start": "",
    "invocation_type": "",
    "flow": "flowname",
    **dict.fromkeys(("parent", "end_state", "type", "entered", "exited", "kind", "branch", "event_id", "time"), ""),
    "background": "",
}
LENGTH_COLUMNS = ("duration", "cold_start")
TIME_COLUMNS = ("scheduled", "started", "ended", "work_ended", *LENGTH_COLUMNS)

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "days": 86400.0}  # in seconds
_UNIT_WORDS = {
    "ns": "nsec nsecs nano nanos nanosec nanosecs nanosecond nanoseconds 纳秒 納秒 奈秒",
    "us": "μs usec usecs μsec micro micros microsec microsecs microsecond microseconds 微秒",
    "ms": "msec msecs milli millis millisec millisecs millisecond milliseconds 毫秒",
    "s": "sec secs second seconds 秒 秒钟 秒鐘",
    "min": "mins minute minutes 分 分钟 分鐘",
    "h": "hr hrs hour hours 小时 小時",
    "days": "day 天",
}
SCALES = {word: UNITS[unit] for unit, words in _UNIT_WORDS.items() for word in (unit, *words.split())}

# Chinese has no spaces, so its units are cut out of the words around them.
_CHINESE_UNIT = re.compile(r"([十百千厘皮]?[纳納奈微毫]?秒[钟鐘]?|分[钟鐘]|小[时時]|[分天]$)数?")
_LIKE_A_UNIT = re.compile(r"[dmnuμ]|[cdfkp]s|.*(sec|second|milli|micro|nano|tick|cycle|jiffie|week|ms|秒)s?")
_BRACKETS = re.compile(r"[(\[{<【〔《「]")


def plain(name: object) -> str:
    """Return a name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name))).casefold()


_NAMES = {
    name: (column, rank)
    for column, others in COLUMNS.items()
    for rank, name in enumerate([plain(column), *others.split()])
}
_TIME_NAMES = {name for name, (column, _) in _NAMES.items() if column in TIME_COLUMNS}
# Each way of writing a time's name and its unit as one word. But start_hour is a part of a date.
_WITH_UNITS = {
    name + joint + word: (name, scale)
    for name in _TIME_NAMES
    for joint in ("", "in")
    for word, scale in SCALES.items()
    if _NAMES[name][0] in LENGTH_COLUMNS or word not in ("day", "hour", "minute", "second")
} | {name + "utc": (name, None) for name in _TIME_NAMES}


@dataclass(frozen=True)
class Layout:
    """What the user says of a table, where its cells cannot."""

    columns: Mapping[str, str] = field(default_factory=dict)  # ours to theirs
    time_format: str | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in COLUMNS:
                hint = did_you_mean(name, COLUMNS) or " Write ours first, as in state=StepName."
                raise HistoryError(f"`columns=`: fdlsim reads no column {name!r}.{hint}")
        if self.unit not in (None, *UNITS):
            raise HistoryError(f"`unit=` must be one of {', '.join(UNITS)}, not {self.unit!r}.")


class Heading(NamedTuple):
    position: int
    scale: float | None = None  # the seconds in its unit, if it gives one
    doubtful: bool = False  # it may give a unit that is not known


def recognised(header: Sequence[str], layout: Layout) -> dict[str, Heading]:
    """Return the best heading for each column that the table has."""
    named = {plain(theirs): ours for ours, theirs in layout.columns.items()}
    candidates = []
    for position, text in enumerate(header):
        if column := named.get(plain(text)):
            rank, heading = -1, _named_heading(position, text) if column in TIME_COLUMNS else Heading(position)
        elif known := _known_heading(position, text):
            (column, rank), heading = _NAMES[known[0]], known[1]
        else:
            continue
        # Of duration, duration_s and duration_ms, the last says most.
        preference = rank >= 0, heading.doubtful, rank, heading.scale is None, heading.scale, position
        candidates.append((preference, column, heading))
    return {column: heading for _, column, heading in sorted(candidates, reverse=True)}


def _known_heading(position: int, text: str) -> tuple[str, Heading] | None:
    """Return which of our names a heading has, if any: alone, or with what is or may be a unit."""
    if plain(text) in _NAMES:
        return plain(text), Heading(position)
    if plain(text) in _WITH_UNITS:
        name, scale = _WITH_UNITS[plain(text)]
        is_plural = plain(text) == name + "s" and _words(text)[-1] != "s"
        return name, Heading(position, None if is_plural else scale)
    before, *bracketed = _BRACKETS.split(unicodedata.normalize("NFKC", text), maxsplit=1)
    if bracketed and plain(before) in _TIME_NAMES:
        scale, _ = _unit_among(_words(bracketed[0]))
        return plain(before), Heading(position, scale, doubtful=scale is None)
    words = _words(text)
    name = "".join(words[:-1])
    if name in _TIME_NAMES and _NAMES[name][0] in LENGTH_COLUMNS and _LIKE_A_UNIT.fullmatch(words[-1]):
        return name, Heading(position, doubtful=True)
    return None


def _named_heading(position: int, text: str) -> Heading:
    """Read the unit of a heading that the user has said is a time's, whatever the rest of it is."""
    if known := _known_heading(position, text):
        return known[1]
    words = _words(text)
    scale, doubtful = _unit_among(words)
    if scale is None:
        has_brackets = bool(_BRACKETS.search(unicodedata.normalize("NFKC", text)))
        doubtful = doubtful or has_brackets or (len(words) > 1 and words[0] in ("duration", "latency", "elapsed"))
    return Heading(position, scale, doubtful)


def _unit_among(words: list[str]) -> tuple[float | None, bool]:
    """Return the unit that some words end in, or else whether they may hold one."""
    scales = {SCALES[word] for word in words if word in SCALES}
    # A number makes another unit of it, as in (10 ms), and min in min_latency is no unit.
    if len(scales) == 1 and words[-1] in SCALES and not (len(words) > 1 and words[-2].isdigit()):
        return scales.pop(), False
    return None, bool(scales) or (bool(words) and bool(_LIKE_A_UNIT.fullmatch(words[-1])))


def _words(text: str) -> list[str]:
    text = _CHINESE_UNIT.sub(r" \1 ", unicodedata.normalize("NFKC", text).rstrip(")]}>】 "))
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)  # costMs, but not mS
    return re.findall(r"[a-zμ]+|\d+|[^\W\d_a-zμ]+", text.casefold())
