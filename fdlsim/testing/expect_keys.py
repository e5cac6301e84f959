"""Spotting a scenario, and one with tests, cheaply: the rest of fdlsim is imported only for such a file.

The text is not parsed, since a scenario that is broken must be spotted too, to be reported.
"""

import re
from difflib import get_close_matches

# A key, and what follows it up to the next entry. A full-width colon is a slip that the reader will name.
_ENTRY = r"""["']?([\w-]+)["']?[ \t]*[:：](?=[ \t]*([^,\n]*))"""
_ENTRIES = re.compile(rf"(?:^|[{{,])[ \t]*(?:- +)?{_ENTRY}", re.MULTILINE)
_FIRST_LINE = re.compile(r"^([ \t]*)(?!---)([^\s#%])", re.MULTILINE)
_FLOW_FILE = re.compile(r"\.(?:ya?ml|json|tf|fdl)\b", re.IGNORECASE)
_STATUS = re.compile(r"""["']?(?:Succeeded|Failed|TimedOut|Stopped)\b""")
_OWN_KEYS = {"StartAt", "end_state", "effects", "explore"}


def resembles_expect(key: str) -> bool:
    """A misspelt block must be collected too, to be refused: its tests would otherwise never run, and nobody know."""
    return "expect" in key.lower() or _resembles(key, "expect", 0.65)


def is_scenario_with_tests(content: bytes) -> bool:
    """Tell whether a file seems to be fdlsim's, and to have an ``slo`` or an ``expect`` block at any depth."""
    keys = {key for key, _ in _ENTRIES.findall(_text_of(content))}
    return any(key.lower() == "slo" or resembles_expect(key) for key in keys) and is_scenario(content)


def _text_of(content: bytes) -> str:
    # Without its zero bytes, a file that was saved as UTF-16 shows its keys too.
    return content.replace(b"\0", b"").decode("utf-8-sig", "ignore")


def is_scenario(content: bytes) -> bool:
    """Other tools have scenarios and flows too, so it takes a flow's file, or else two lesser signs."""
    text = _text_of(content)
    top_level, entries = _top_level(text), set(_ENTRIES.findall(text))
    flows = [value for key, value in top_level.items() if _resembles(key, "flow", 0.75)]
    if flows and not any(flows):  # a mapping, on the lines below
        flows += [value for key, value in entries if key == "path"]
    if any(map(_FLOW_FILE.search, flows)):
        return True
    own_words = any(key in _OWN_KEYS or (key == "status" and _STATUS.match(value)) for key, value in entries)
    step_flow = any(key == "type" and value.strip("\"' }") == "flow" for key, value in entries)
    return sum([bool(flows), "activities" in top_level, own_words, step_flow]) >= 2


def _top_level(text: str) -> dict[str, str]:
    """Return the entries that are indented as the first is. Within braces indents mean nothing, so all count."""
    first = _FIRST_LINE.search(text)
    if first is None or first[2] == "{":
        found = _ENTRIES.findall(text)
    else:
        found = re.findall(f"^{first[1]}{_ENTRY}", text, re.MULTILINE)
    return {key: value.strip().removeprefix("{") for key, value in reversed(found)}


def _resembles(key: str, word: str, cutoff: float) -> bool:
    return bool(get_close_matches(key.lower(), [word], cutoff=cutoff))
