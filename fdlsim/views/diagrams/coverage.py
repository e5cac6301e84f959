"""Marks from coverage: which states, options, rules and timeouts the tests reached."""

from collections import defaultdict
from collections.abc import Iterator

from fdlsim.common.wording import counted
from fdlsim.fdl.flow import Flow
from fdlsim.testing.coverage import CATCH, CHOICE, RETRY, STATE, TIMEOUT, Coverage, Target, percent, share_reached
from fdlsim.views.diagrams.marks import Mark, Marks, Way


def covered(flow: Flow, coverage: Coverage) -> Marks:
    targets = [target for target in coverage.targets if target.flow == flow.name]
    by_state: defaultdict[str, list[Target]] = defaultdict(list)
    for target in targets:
        if target.state:  # the flow's own timeout has none
            by_state[target.state].append(target)
    return Marks(
        states={name: _state_mark(flow, own) for name, own in by_state.items()},
        ways={way: mark for own in by_state.values() for way, mark in _way_marks(own)},
        caption=(f"{percent(share_reached(targets))} covered by {counted(coverage.runs, 'execution')}",),
        key={"good": "fully covered", "troubled": "partly covered", "bad": "never reached"},
    )


def _state_mark(flow: Flow, targets: list[Target]) -> Mark:
    if not any(target.hits for target in targets if target.kind == STATE):
        return Mark("bad", ("never reached",))
    missed = [target for target in targets if not target.hits]
    # A missed option or Catch shows on its edge instead.
    gaps = tuple(_gap(flow, target) for target in missed if target.kind in (RETRY, TIMEOUT))
    return Mark("troubled" if missed else "good", gaps)


def _way_marks(targets: list[Target]) -> Iterator[tuple[Way, Mark]]:
    for target in targets:
        if target.kind in (CHOICE, CATCH):
            way = target.state, "option" if target.kind == CHOICE else "catch", target.position
            yield way, Mark("good", weight=0.2) if target.hits else Mark("bad", ("never taken",))


def _gap(flow: Flow, target: Target) -> str:
    if target.kind == TIMEOUT:
        return "never timed out"
    return "never retried" if len(flow.states[target.state].retry) == 1 else f"Retry[{target.position}] never used"
