"""Retry and Catch rules that never fire: their codes are misspelt, or an earlier rule takes them."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from fdlsim.checks.model import Finding
from fdlsim.checks.survey import Survey
from fdlsim.common.errors import Place
from fdlsim.common.wording import listed
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import ANY_ERROR, FLOW_TIMEOUT, TASK_TIMEOUT, Fail, Rule, State, Task

THROTTLES = ("FC.ResourceThrottled", "FC.ResourceExhausted")
FUNCTION_FAILED = "FC.Unknown"  # also when it is stopped at its own timeout
# Function Compute refuses the request itself, and will refuse the same request again.
PERMANENT = ("FC.AccessDenied", "FC.EntityTooLarge", "FC.FunctionNotFound", "FC.InvalidArgument", "FC.ServiceNotFound")
TRANSIENT = (*THROTTLES, "FC.InternalServerError", FUNCTION_FAILED, TASK_TIMEOUT)

_OF_THE_ENGINE = (ANY_ERROR, TASK_TIMEOUT, FLOW_TIMEOUT, "FnF.RuntimeError", "FnF.InvalidLocal")
_REAL = {*_OF_THE_ENGINE, *TRANSIENT, *PERMANENT}
_BY_NAME = {code.partition(".")[2].casefold(): code for code in sorted(_REAL)} | {
    # What people write from memory, and is too far from the real name to be found by likeness.
    "throttled": THROTTLES[0],
    "throttling": THROTTLES[0],
    "unknownerror": FUNCTION_FAILED,
    "any": ANY_ERROR,
}
# Only a code that claims to be the platform's can be a near miss. Any other may be a function's own.
_PREFIXED = re.compile(r"(?:fc|fnf|ff|fn|cf|cloudflow)[\W_]+(?P<name>.+)|(?:fc|fnf)(?P<joined>.+)")
_LIKENESS = 0.8  # lower, and FC.ResourceNotFound would be taken for FC.ServiceNotFound
_SEPARATORS = {"，": "a full-width comma", "、": "an ideographic comma", "；": "a full-width semicolon", ",": "a comma"}
_SEPARATOR = re.compile(f"[{''.join(_SEPARATORS)}]")


def check(survey: Survey) -> Iterator[Finding]:
    yield from _near_misses(survey)
    for state in survey.reached:
        yield from _hidden_rules(survey, state, state.retry)
        yield from _hidden_rules(survey, state, state.catch)


def _hidden_rules(survey: Survey, state: State, rules: tuple[Rule, ...]) -> Iterator[Finding]:
    earlier: set[str] = set()
    for rule in rules:
        if ANY_ERROR in earlier or earlier.issuperset(rule.errors):
            cause = f"{ANY_ERROR} in an earlier rule matches" if ANY_ERROR in earlier else "earlier rules match"
            message = f"this rule of {survey.called(state)} is never used: {cause} its errors first."
            yield Finding(rule.place, "hidden-rule", "warning", message, state.name, "Move it up, or remove it.")
        earlier.update(rule.errors)


class Spelling:
    """Tells which codes in a flow's rules are slips of the pen, which no task raises."""

    def __init__(self, flow: Flow) -> None:
        self._raised = {state.code for state in flow.root.walk() if isinstance(state, Fail)}
        self._prefixes = _api_prefixes(flow)

    def mistake(self, code: str, state: State) -> tuple[str, str] | None:
        """Return why a code in a rule of this state never matches, and the fix, or None if it can match."""
        return None if code in self._raised else _joined(code) or _misspelt(code, state, self._prefixes)


def _near_misses(survey: Survey) -> Iterator[Finding]:
    spelling = Spelling(survey.flow)
    seen: set[tuple[Place, str]] = set()  # an anchor shares one rule among many states
    for state in survey.reached:
        for code, place in _written_codes(survey, state):
            if (place, code) not in seen and (mistake := spelling.mistake(code, state)):
                seen.add((place, code))
                reason, fix = mistake
                message = f"{code!r} in a rule of {survey.called(state)} never matches, {reason}"
                yield Finding(place, "near-miss-code", "warning", message, state.name, fix)


def _written_codes(survey: Survey, state: State) -> Iterator[tuple[str, Place]]:
    errors = survey.word("Errors", "errors")
    for key, rules in ((survey.word("Retry", "retry"), state.retry), (survey.word("Catch", "catch"), state.catch)):
        for index, rule in enumerate(rules):
            for position, code in enumerate(rule.errors):
                yield code, survey.flow.place((*state.path, key, index, errors, position))


def _api_prefixes(flow: Flow) -> tuple[str, ...]:
    """Return how the errors of the flow's other services may begin: ``fnf:StartExecution`` gives ``fnf.Code``."""
    prefixes = set()
    for request in flow.requests.values():
        if request.service != "FC":
            prefixes |= {f"{request.service}.", f"{request.service.lower()}."}
        elif request.action.startswith("fc:"):
            prefixes.add("fc.")
    return tuple(prefixes)


def _joined(code: str) -> tuple[str, str] | None:
    mark = _SEPARATOR.search(code)
    parts = [repr(part.strip()) for part in _SEPARATOR.split(code) if part.strip()]
    if mark is None or not parts:
        return None
    reason = f"as it holds {_SEPARATORS[mark[0]]}: did you mean {listed(parts)}?"
    return reason, "Make each code an item of the list, as in [A, B]."


def _misspelt(code: str, state: State, api_prefixes: tuple[str, ...]) -> tuple[str, str] | None:
    meant = _nearest(code)
    if meant == FLOW_TIMEOUT and _cannot_see_a_flow_time_out(state):
        if code == FLOW_TIMEOUT:
            return f"as it is the whole flow's timeout: did you mean {TASK_TIMEOUT!r}?", f"Write {TASK_TIMEOUT}."
        meant = TASK_TIMEOUT
    if meant is None or meant == code or (code.startswith(api_prefixes) and meant not in _OF_THE_ENGINE):
        return None
    return f"as codes must be exact: did you mean {meant!r}?", f"Write {meant}."


def _cannot_see_a_flow_time_out(state: State) -> bool:
    """A child flow's timeout is an error to its parent, and a callback may report anything."""
    return isinstance(state, Task) and state.request.service != "FNF" and state.request.mode != "WaitForCustomCallback"


@lru_cache(maxsize=1024)
def _nearest(code: str) -> str | None:
    """Return the platform's code that this one is, or is probably meant to be."""
    plain = unicodedata.normalize("NFKC", code[:200]).strip().casefold()
    match = _PREFIXED.fullmatch(plain)
    if match is None:
        return ANY_ERROR if plain == "all" else None
    if match["joined"]:
        return _BY_NAME.get(match["joined"])
    nearest = difflib.get_close_matches(match["name"], _BY_NAME, n=1, cutoff=_LIKENESS)
    return _BY_NAME[nearest[0]] if nearest else None
