"""Marks from coverage: which states, options, rules and timeouts the tests reached."""

from collections import defaultdict

from fdlsim.fdl.flow import Flow
from fdlsim.testing.coverage import CATCH, CHOICE, RETRY, STATE, TIMEOUT, Coverage, Target, percent, share_reached
from fdlsim.views.diagrams.marks import Mark, Marks, Way
from fdlsim.views.text import counted


def covered(flow: Flow, coverage: Coverage) -> Marks:
    targets = [target for target in coverage.targets if target.flow == flow.name]
    by_state: defaultdict[str, list[Target]] = defaultdict(list)
    for target in targets:
        if target.state:  # the flow's own timeout has none
            by_state[target.state].append(target)
    states: dict[str, Mark] = {}
    ways: dict[Way, Mark] = {}
    for name, own in by_state.items():
        if not any(target.hits for target in own if target.kind == STATE):
            states[name] = Mark("bad", ("never reached",))
        else:
            gaps = tuple(_gap(flow, each) for each in own if not each.hits and each.kind in (RETRY, TIMEOUT))
            states[name] = Mark("good" if all(target.hits for target in own) else "troubled", gaps)
        for target in own:
            if target.kind in (CHOICE, CATCH):
                way = name, "option" if target.kind == CHOICE else "catch", target.position
                ways[way] = Mark("good", weight=0.2) if target.hits else Mark("bad", ("never taken",))
    caption = f"{percent(share_reached(targets))} covered by {counted(coverage.runs, 'execution')}"
    key = {"good": "fully covered", "troubled": "partly covered", "bad": "never reached"}
    return Marks(states, ways, Mark(), (caption,), key)  # type: ignore[arg-type]


def _gap(flow: Flow, target: Target) -> str:
    if target.kind == TIMEOUT:
        return "never timed out"
    return "never retried" if len(flow.states[target.state].retry) == 1 else f"Retry[{target.position}] never used"
