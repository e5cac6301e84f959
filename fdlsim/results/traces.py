"""A finished, traced Run as an Execution."""

import math
from collections.abc import Callable, Iterator
from operator import attrgetter

from fdlsim.common.visits import CallRecord, Visit
from fdlsim.results.execution import Execution
from fdlsim.results.record import Record
from fdlsim.runtime.attempts import Attempt
from fdlsim.runtime.journal import RUNNING, SUCCEEDED, Kind
from fdlsim.runtime.runs import Run

_BY_ENTRY = attrgetter("entered", "order")


def family_of(run: Run) -> Iterator[Run]:
    """Yield a traced run and all its descendants."""
    yield run
    for child in run.trace.children if run.trace else ():
        yield from family_of(child)


def execution_of(run: Run, replication: int, family: Callable[[], Record], first_child: int) -> Execution:
    """Descendants are numbered from ``first_child`` in the order in which they started, as they are in a Record."""
    numbers = {}
    if run.trace and run.trace.children:
        descendants = sorted((each.number for each in family_of(run) if each is not run), reverse=True)
        numbers = {number: first_child + rank for rank, number in enumerate(descendants)}
    return _built(run, replication, family, numbers)


def _built(run: Run, replication: int, family: Callable[[], Record], numbers: dict[int, int]) -> Execution:
    trace = run.trace
    assert trace is not None
    visits = sorted(trace.visits, key=_BY_ENTRY)
    return Execution(
        number=numbers.get(run.number, run.number),
        replication=replication,
        status=run.status,
        error=run.error,
        cause=None if run.status in (SUCCEEDED, RUNNING) else run.cause,
        started=run.started,
        ended=math.nan if run.status == RUNNING else run.ended,
        flow=getattr(run.decider, "flow", None),
        scenario=run.world.scenario,
        store=run.store,
        retries=trace.retries,
        children=[_built(child, replication, family, numbers) for child in trace.children],
        _input=run.input,
        _output=run.output,
        _visits=[*map(_unfinished, visits)] if run.status == RUNNING else visits,
        _calls=[_call_of(attempt) for attempt in trace.attempts if attempt.site.label.kind == Kind.STATE],
        _family=family,
    )


def member_of(execution: Execution, number: int) -> Execution:
    """Return the execution itself, or its descendant, that has this number."""
    members = [execution]
    for member in members:
        members += member.children
    return next(member for member in members if member.number == number)


def _unfinished(visit: Visit) -> Visit:
    return visit._replace(exited=math.nan) if visit.outcome == RUNNING else visit


def _call_of(attempt: Attempt) -> CallRecord:
    site = attempt.site
    call = CallRecord(
        state=site.label.state,
        item=site.item,
        visit=site.visit,
        attempt=site.attempt,
        input=attempt.payload,
        parameters=attempt.parameters,
        result=attempt.result,
        outcome=attempt.outcome or RUNNING,
        error=attempt.error,
        cause=attempt.cause,
        timeout=attempt.timeout,
        took_effect=attempt.took_effect,
        scheduled=attempt.scheduled,
        started=attempt.started,
        ended=math.nan if attempt.outcome == RUNNING else attempt.ended,
        work_ended=attempt.work_ended,
        task_list=attempt.route.list_name,
        worker=attempt.worker or None,
    )
    if attempt.invocation is not None or attempt.throttled:
        _add_platform_facts(call, attempt)
    return call


def _add_platform_facts(call: CallRecord, attempt: Attempt) -> None:
    call.throttled = attempt.throttled
    invocation = attempt.invocation
    while invocation is not None:
        call.cold_start += invocation.ready - invocation.asked
        if (earlier := invocation.previous) is not None:
            call.platform_retries += earlier.instance is not None
            call.earlier_effects += earlier.took_effect
            call.throttled += invocation.asked - earlier.asked if earlier.instance is None else 0.0
        invocation = earlier
