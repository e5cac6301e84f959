"""Ready invariants. Each takes an execution, or all of some Results, and asserts. They see into child executions."""

import functools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from fdlsim.common.visits import CallRecord
from fdlsim.common.wording import stated_duration
from fdlsim.fdl.model import Fail
from fdlsim.results.execution import Execution, family_of, key_of
from fdlsim.results.results import Results
from fdlsim.results.story import item_text
from fdlsim.runtime.journal import FAILED, RUNNING, TIMED_OUT
from fdlsim.scenario.distributions import named_seconds
from fdlsim.scenario.schema import ScenarioError
from fdlsim.testing.outline import require_name
from fdlsim.testing.verdicts import source_of, verify

Check = Callable[[Execution | Results], None]
Key = str | Callable[[CallRecord], Any] | None

_EXPRESSION_ERRORS = ("Sim.ExpressionError", "FnF.RuntimeError", "FnF.InvalidLocal")
# The step dialect reports quotas with the codes of expressions, so only the cause tells them apart. It is matched
# whole, since the cause of another error may quote the user's own text.
_EVENT_QUOTA = re.compile(r"""['"].*['"] would take the history past the quota of [\d,]+ events""")
_SIZE_QUOTA = re.compile(r"the .* is ([\d,]+ bytes, over the quota of [\d,]+|nested too deep)")
_RESOLUTION = 1e-3  # seconds; putting lanes in order may add microseconds


def _ready(breach: str) -> Callable[[Callable[[Execution], None]], Check]:
    """Let a check be asked of Results as well as of one execution. ``breach`` says in a clause that it breaks."""

    def decorate(check: Callable[[Execution], None]) -> Check:
        @functools.wraps(check)
        def either(execution: Execution | Results) -> None:
            __tracebackhide__ = True
            if isinstance(execution, Results):
                verify(execution, check)
            else:
                check(execution)

        vars(either)["breach"] = breach
        return either

    return decorate


@_ready("an execution does not succeed")
def succeeds(execution: Execution) -> None:
    """Check that an execution succeeds: at one of its scenario's ``good`` ends, if that names any.

    Args:
        execution: An Execution, or Results, of which every execution is then checked.

    Raises:
        AssertionError: With what went wrong, if it does not hold.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Fails, reproduce, succeeds
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> succeeds(reproduce(orders, Fails("Ship", "NoCourier")))
        Traceback (most recent call last):
        AssertionError: the execution ended as Failed with OrderCancelled, at 'Cancelled'
    """
    good = execution.scenario.good if execution.scenario else None
    if good is None:
        is_good = execution.succeeded
    else:  # a Fail state may be meant, but not a breakdown in one of those states
        is_good = execution.end_state in good and (execution.succeeded or _ends_in_a_fail_state(execution))
    if not is_good:
        error = f" with {execution.error}" if execution.error else ""
        raise AssertionError(f"the execution ended as {execution.status}{error}, at {execution.end_state!r}")


def succeeds_at_once(execution: Execution) -> None:
    """It succeeds, and no error was caught or tolerated on the way."""
    succeeds(execution)
    for each in family_of(execution):
        retried = {state for state, _ in each.retries if each.flow and each.flow.states[state].scopes}
        if not retried and any(visit.outcome == FAILED for visit in each._visits):
            raise AssertionError("the execution went on after an error")


def _ends_in_a_fail_state(execution: Execution) -> bool:
    state = execution.flow.root.states.get(execution.end_state or "") if execution.flow else None
    return execution.status == FAILED and isinstance(state, Fail)


def is_size_quota(cause: str) -> bool:
    return _SIZE_QUOTA.fullmatch(cause) is not None


def ignores_effects(invariant: object) -> bool:
    """Tell whether an invariant is known not to look at what took effect."""
    is_ours = getattr(invariant, "__module__", None) == __name__
    return is_ours and getattr(invariant, "__name__", "") in ("succeeds", "ends_within", *GENERAL)


@_ready("an execution does not end by itself")
def always_ends(execution: Execution) -> None:
    """Check that an execution ends by itself: neither the flow's timeout nor the quota on events has to stop it.

    Args:
        execution: An Execution, or Results, of which every execution is then checked.

    Raises:
        AssertionError: With what went wrong, if it does not hold.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import always_ends, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> always_ends(reproduce(orders.vary({"flow.Timeout": 1})))
        Traceback (most recent call last):
        AssertionError: the execution never came to an end: ...
    """
    for each in family_of(execution):
        if each.status in (TIMED_OUT, RUNNING) or _EVENT_QUOTA.fullmatch(each.cause or ""):
            subject = "the execution" if each is execution else "a child execution"
            raise AssertionError(f"{subject} never came to an end: {each.cause or 'it is still running'}")


@_ready("an error goes unhandled")
def no_unhandled_error(execution: Execution) -> None:
    """Check that an execution fails only by reaching a Fail state, and not by an error that nothing caught.

    Args:
        execution: An Execution, or Results, of which every execution is then checked.

    Raises:
        AssertionError: With what went wrong, if it does not hold.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Fails, no_unhandled_error, reproduce
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> uncaught = orders.vary({"states.Ship.Catch": None})
        >>> no_unhandled_error(reproduce(uncaught, Fails("Ship", "NoCourier")))
        Traceback (most recent call last):
        AssertionError: nothing handled NoCourier in 'Ship': injected by the test
    """
    if execution.status != FAILED:
        return
    if execution.flow is None:  # code that fails with a code of its own means to
        meant = all(call.error != execution.error for call in execution._calls)
    else:
        # A visit that an error merely passes through ends with the same code and cause as the one that raised it.
        ending = execution.error, execution.cause
        meant = any(
            visit.type.lower() == "fail" and (visit.error, visit.cause) == ending for visit in execution._visits
        )
    if not meant:
        where = f" in {execution.end_state!r}" if execution.end_state else ""
        raise AssertionError(f"nothing handled {execution.error}{where}: {execution.cause}")


@_ready("an expression fails")
def no_expression_error(execution: Execution) -> None:
    """Check that no expression, path or mapping fails, even if a Catch then hides that.

    Args:
        execution: An Execution, or Results, of which every execution is then checked.

    Raises:
        AssertionError: With what went wrong, if it does not hold.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import no_expression_error, reproduce
        >>> approval = fs.load_scenario("flows/approval.scenario.yaml")
        >>> no_expression_error(reproduce(approval, input={"amount": None}))
        Traceback (most recent call last):
        AssertionError: an expression failed: ...
    """
    for each in family_of(execution):
        for error, cause in [*((v.error, v.cause) for v in each._visits if v.error), (each.error, each.cause or "")]:
            if error in _EXPRESSION_ERRORS and not (_EVENT_QUOTA.fullmatch(cause) or is_size_quota(cause)):
                raise AssertionError(f"an expression failed: {cause}")


def ends_within(seconds: float) -> Check:
    """Return the invariant that an execution ends, well or badly, within a time.

    Args:
        seconds: The limit, which is judged to the millisecond.

    Returns:
        The invariant, which takes an Execution or Results.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import TimesOut, ends_within, reproduce, verify
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> verify(reproduce(orders, TimesOut("Charge")), ends_within(10))
        Traceback (most recent call last):
        AssertionError: the execution took 23.7 s, which is more than 10 s
    """
    limit = named_seconds("ends_within", seconds)

    def check(execution: Execution) -> None:
        if not execution.duration < limit + _RESOLUTION:
            raise AssertionError(f"the execution took {execution.duration:,.10g} s, which is more than {limit:,.10g} s")

    return _named(check, f"an execution takes longer than {stated_duration(limit)}", "ends_within", seconds)


def at_most_once(task: str, *, key: Key = None, idempotency_key: Key = None) -> Check:
    """Return the invariant that a task's work is done at most once, whatever the flow saw of it.

    Args:
        task: The task's name.
        key: What tells one piece of work from another: a field of the task's input, such as ``"order.id"``, or a
            function of the call. Left out, it is the item of any enclosing Map.
        idempotency_key: Given as ``key`` is. Attempts that send the same value count as one, since the service
            ignores the repeats. Left out, every attempt that takes effect counts.

    Returns:
        The invariant, which takes an Execution or Results.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import TimesOut, at_most_once, reproduce, verify
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> execution = reproduce(orders, TimesOut("Charge", took_effect=True))
        >>> verify(execution, at_most_once("Charge", idempotency_key="order"))
        >>> verify(execution, at_most_once("Charge"))
        Traceback (most recent call last):
        AssertionError: 'Charge' took effect 2 times
    """

    def check(execution: Execution) -> None:
        distinct: dict[Any, set[Any]] = {}
        found = _effects(execution, task, key, doubtful=lambda call: call.started)
        for effect in found:
            sent = None if idempotency_key is None else key_of(effect.call, idempotency_key)
            distinct.setdefault(effect.subject, set()).add(effect.position if sent is None else (sent,))
        for subject, effects in distinct.items():
            if len(effects) > 1:
                took = "took" if all(e.is_sure for e in found if e.subject == subject) else "may have taken"
                raise AssertionError(f"{task!r} {took} effect {len(effects)} times{_for(subject, key)}")

    breach = f"{task} takes effect more than once"
    return _named(check, breach, "at_most_once", _text(task), key=key, idempotency_key=idempotency_key)


def compensated(task: str, by: str, *, key: Key = None, good: str | Collection[str] | None = None) -> Check:
    """Return the invariant that a task's work is undone unless the execution succeeds.

    ``by`` must take effect after the last effect of ``task``, even one that came after a timeout.

    Args:
        task: The task whose work must be undone.
        by: The task that undoes it.
        key: What tells one piece of work from another: a field of the task's input, such as ``"order.id"``, or a
            function of the call. Left out, it is the item of any enclosing Map.
        good: The end states at which the work may stand, for a flow that also succeeds after undoing it. Left out,
            it may stand in any execution that succeeds.

    Returns:
        The invariant, which takes an Execution or Results.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import Fails, compensated, reproduce, verify
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> cancelled = reproduce(orders, Fails("Ship", "NoCourier"))
        >>> verify(cancelled, compensated("Charge", by="Refund"))
        >>> verify(cancelled, compensated("Label", by="Reserve"))
        Traceback (most recent call last):
        AssertionError: 'Label' took effect at 0.8 s, but 'Reserve' last did before that, at 0.2 s
    """
    ends = None if good is None else [good] if isinstance(good, str) else list(good)

    def check(execution: Execution) -> None:
        done = _effects(execution, task, key, doubtful=lambda call: math.inf)
        undone = _effects(execution, by, key)
        if ends:
            _require_end_states(execution, ends)
        if execution.succeeded and (ends is None or execution.end_state in ends):
            return
        for work in done:
            _assert_undone(work, undone, by, key)

    return _named(check, f"{by} does not undo {task}", "compensated", _text(task), _text(by), key=key, good=ends)


def before(first: str, then: str, *, key: Key = None) -> Check:
    """Return the invariant that one task never takes effect unless another already has.

    Args:
        first: The task that must come first.
        then: The task that must wait for it.
        key: What tells one piece of work from another: a field of the task's input, such as ``"order.id"``, or a
            function of the call. Left out, it is the item of any enclosing Map.

    Returns:
        The invariant, which takes an Execution or Results.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim.testing import before, reproduce, verify
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> verify(reproduce(orders), before("Charge", "Ship"))
        >>> verify(reproduce(orders), before("Charge", "Label"))
        Traceback (most recent call last):
        AssertionError: 'Label' took effect at 0.8 s, before 'Charge' had
    """

    def check(execution: Execution) -> None:
        earlier = _effects(execution, first, key)
        for later in _effects(execution, then, key, doubtful=lambda call: call.started):
            if not any(_related(later, each, key) and each < later for each in earlier):
                raise AssertionError(f"{_landed(later, key)}, before {first!r} had")

    return _named(check, f"{then} takes effect before {first}", "before", _text(first), _text(then), key=key)


def _calls(execution: Execution, item: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], CallRecord]]:
    """Yield each attempt in order, with its Map item. A child's come after, and within the item of, its starter."""
    children = list(execution.children)
    for call in execution._calls:
        yield item + call.item, call
        for child in children if call.took_effect else ():
            if child.started == call.work_ended and child._input == call.input:
                children.remove(child)
                yield from _calls(child, item + call.item)
                break
    for child in children:
        yield from _calls(child, item)


class _Effect(NamedTuple):
    """An attempt that took effect. Effects compare by when they landed."""

    time: float
    position: tuple[int, int]  # in the order of scheduling, and then of the platform's runs, which settles a tie
    subject: Any  # its key, or else its Map item
    call: CallRecord

    @property
    def is_sure(self) -> bool:
        return self.call.took_effect is not None


def _effects(
    execution: Execution, task: str, key: Key, doubtful: Callable[[CallRecord], float] | None = None
) -> list[_Effect]:
    """An attempt whose effect a real history does not tell counts if ``doubtful`` gives the worst time for it."""
    calls = [(k, item, call) for k, (item, call) in enumerate(_calls(execution, ())) if call.state == task]
    if not calls:
        _require_task(execution, task)
    effects = []
    for position, item, call in calls:
        # The platform's earlier runs of an asynchronous call were over by the end of its last.
        times = [call.started if math.isnan(call.work_ended) else call.work_ended] * call.earlier_effects
        if call.took_effect:
            times.append(call.work_ended)
        elif doubtful and call.took_effect is None:
            times.append(doubtful(call))
        for run, time in enumerate(times):
            effects.append(_Effect(time, (position, run), item if key is None else key_of(call, key), call))
    return effects


def _require_task(execution: Execution, task: str) -> None:
    """A misspelt task has no calls, so any invariant about it would otherwise hold."""
    if execution.scenario is not None:
        require_name(task, execution.scenario.requests, "task")
    else:
        execution.calls(task)  # refuses a name that its flow lacks


def _require_end_states(execution: Execution, names: list[str]) -> None:
    if execution.flow is None:
        raise ScenarioError("good: needs a flow with states. Judge a Python decider's output in your own invariant")
    for name in names:
        require_name(name, execution.flow.root.states, "top-level state", ("good",))


def _assert_undone(work: _Effect, undoings: list[_Effect], by: str, key: Key) -> None:
    last = max((undoing for undoing in undoings if _related(work, undoing, key)), default=None)
    if last is None or last < work:
        how = "never did" if last is None else f"last did before that, at {last.time:.10g} s"
        raise AssertionError(f"{_landed(work, key)}, but {by!r} {how}")


def _landed(effect: _Effect, key: Key) -> str:
    task, subject = effect.call.state, _for(effect.subject, key)
    if effect.is_sure:
        return f"{task!r} took effect{subject} at {effect.time:.10g} s"
    return f"{task!r} may have taken effect{subject} at any time from {effect.call.started:.10g} s"


def _related(one: _Effect, other: _Effect, key: Key) -> bool:
    if key is not None:
        return bool(one.subject == other.subject)
    return all(a == b for a, b in zip(one.subject, other.subject, strict=False))


def _for(subject: Any, key: Key) -> str:
    return f" for the key {subject!r}" if key is not None else f" for item {item_text(subject)}" if subject else ""


def _named(check: Callable[[Execution], None], breach: str, name: str, *arguments: object, **settings: object) -> Check:
    """Give a check the call that made it, for the test that is printed."""
    given = [*map(_source, arguments), *(f"{k}={_source(v)}" for k, v in settings.items() if v is not None)]
    check.__name__ = check.__qualname__ = name
    vars(check)["source"] = f"{name}({', '.join(given)})"
    return _ready(breach)(check)


def _source(value: object) -> str:
    return source_of(value) if callable(value) else repr(value)


def _text(task: object) -> str:
    if not isinstance(task, str):
        raise ScenarioError(f"give a task's name, as in at_most_once('Charge'), not {task!r:.60}")
    return task


def ready(
    *,
    within: float | None = None,
    once: Iterable[str] = (),
    undone: Iterable[tuple[str, str]] = (),
    ordered: Iterable[tuple[str, str]] = (),
    skip: Collection[str] = (),
) -> list[Check]:
    """Return the invariants that any flow should keep, and those that a command line or a file asks for."""
    for name in sorted(set(skip) - GENERAL.keys()):
        raise ScenarioError(f"`skip=` must be one of {', '.join(GENERAL)}, not {name!r:.60}")
    checks = [check for name, check in GENERAL.items() if name not in skip]
    if within is not None:
        checks.append(ends_within(within))
    checks += map(at_most_once, once)
    return [*checks, *(compensated(*pair) for pair in undone), *(before(*pair) for pair in ordered)]


GENERAL: dict[str, Check] = {check.__name__: check for check in (always_ends, no_expression_error, no_unhandled_error)}
