"""``run`` and ``simulate``."""

import copy
import functools
import math
import numbers
import sys
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fdlsim.common.errors import FlowWarning, Place
from fdlsim.common.guesses import Guess, guess_notes
from fdlsim.common.interrupts import sheltering_workers
from fdlsim.common.muting import is_muted
from fdlsim.fdl.flow import Flow
from fdlsim.results.background import Background
from fdlsim.results.execution import Execution
from fdlsim.results.record import Record
from fdlsim.results.results import Good, Results
from fdlsim.runtime.blocks import BLOCK
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.scenario.distributions import optional_seconds
from fdlsim.scenario.evidence import beyond_observed
from fdlsim.scenario.idle import idle_settings
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.extent import Extent, Growth, extent_of, usual_n
from fdlsim.simulation.extent import whole_number as whole_number
from fdlsim.simulation.feeds import Progress
from fdlsim.simulation.precision import Precision, until_precise
from fdlsim.simulation.progress import progress_bar
from fdlsim.simulation.rebuilding import Rebuilder
from fdlsim.simulation.simulator import BatchResult, Simulator

Chosen = Mapping[int, Sequence[int]]  # the numbers of some executions, by replication


def run(scenario: Scenario | Flow, *, seed: int = 0, **fields: Any) -> Execution:
    """Run one execution, alone and from second 0, and return it with its payloads.

    Without arrivals, this is execution 0 of ``simulate`` with the same seed.

    Args:
        scenario: The flow with its mocks, or a bare Flow.
        seed: The same seed gives the same durations and errors.
        **fields: Any of a Scenario's fields, in place of its own, as in ``run(flow, input={...}, activities={...})``.

    Returns:
        An Execution. One that fails is a result like any other, and raises nothing.

    Raises:
        ScenarioError: If a task has no mock, or a field cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> execution = fs.run(orders)
        >>> execution.status, execution.path
        ('Succeeded', ['Reserve', 'Prepare', 'Ship', 'Shipped'])
    """
    scenario = as_scenario(scenario, **fields)
    simulator = Simulator(scenario, whole_number("seed", seed, 0))
    with seldom_collecting():
        execution = simulator.run()
    cautions = cautions_on(scenario)
    execution.notes = (*guess_notes(simulator.guesses | _unstated_cold_starts(scenario)), *cautions)
    announce(scenario, cautions)
    return execution


def simulate(
    scenario: Scenario | Flow,
    n: int | None = None,
    *,
    seed: int = 0,
    replications: int = 1,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = True,
    precision: Precision | None = None,
    within: float | None = None,
    good: Good = None,
    cap: int = 1_000_000,
) -> Results:
    """Run many executions in virtual time, and return their tables and figures.

    Args:
        scenario: The flow with its mocks. A Flow that has no tasks may stand for one.
        n: Executions in each replication. May be left out where ``until`` is given, or where the arrivals end.
        seed: The same seed gives the same results.
        replications: How many times to repeat the whole run on other draws. Where conditions change during a run, as
            with a scheduled outage, 10 or more are needed for the figures to have a likely range.
        until: The second at which the run stops. Executions that are unfinished then are ``Running``.
        warmup: Seconds of arrivals to leave out of estimates, never out of the tables. Chosen for you if left out.
        jobs: Processes to use; -1 is every core, and the default is one. The results are the same for any number.
            Executions that share arrivals cannot be split, so there each replication is one piece of work.
        progress: Whether to show a bar once the work has taken two seconds.
        precision: Run more, from ``n`` on, until a likely range reaches no further than this from its estimate. A
            number is for ``success_rate``, or ``on_time`` given ``within``; ``{"p99": 0.1}`` names other rows.
        within, good: As in ``Results.summary``, for ``precision`` to go by.
        cap: The most executions that ``precision`` may ask for. A note says if they were not enough.

    Returns:
        Results, which print as the share that succeed and how quickly.

    Raises:
        ScenarioError: If a task has no mock, or an argument cannot be used.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> results = fs.simulate(orders, 10_000)
        >>> (results.executions["end_state"] == "SoldOut").mean().round(2).item()  # 2% are out of stock
        0.02
    """
    scenario = as_scenario(scenario)
    if n is None and precision is None and usual_n(scenario, until):
        raise ScenarioError(
            f"say how many executions to run with `n=`{', or give `until=`' if scenario.arrivals else ''}"
        )
    extent = extent_of(scenario, n, seed, replications, until, warmup)
    if precision is None and (within is not None or good is not None):
        raise ScenarioError("`within=` and `good=` only steer `precision=` here. Give them to summary()")
    with progress_bar(extent.executions if precision is None else None, progress) as advance:
        run = functools.partial(gather, scenario, jobs=jobs, advance=advance)
        if precision is None:
            results = run(extent)
        else:
            results = until_precise(
                run, Growth(scenario, extent, cap), precision, optional_seconds("within", within), good
            )
    announce(scenario, results.cautions)
    return results


def gather(scenario: Scenario, extent: Extent, jobs: int | None = 1, advance: Progress = lambda count: None) -> Results:
    """Simulate with arguments that are already checked, and warn of nothing."""
    results, rebuilders = _gather(extent, jobs, scenario, None, advance)
    for rebuilder in rebuilders:
        rebuilder.spot_check()
    return results


def _rerun(extent: Extent, jobs: int | None, scenario: Scenario, chosen: Chosen | None) -> Results:
    return _gather(extent, jobs, scenario, chosen, lambda count: None)[0]


def _gather(
    extent: Extent, jobs: int | None, scenario: Scenario, chosen: Chosen | None, advance: Progress
) -> tuple[Results, list[Rebuilder]]:
    shared = scenario.arrivals is not None
    simulator = Simulator(scenario, extent.seed)
    batches = _run_batches(simulator, extent, chosen, jobs, advance)
    record = Record.of((batch.replication, pages) for batch in batches for pages in batch.pages)
    guesses = set().union(*(batch.guesses for batch in batches))
    rebuilder = Rebuilder(copy.copy(simulator), record, shared, extent.n, extent.until)
    others = [
        replace(rebuilder, record=Record.of((batch.replication, batch.background[k]) for batch in batches), flow=k + 1)
        for k in range(len(scenario.background))
    ]
    results = Results(
        record,
        rebuilder,
        scenario=scenario,
        seed=extent.seed,
        shared=shared,
        until=extent.until,
        warmup=extent.warmup,
        guesses=guesses | _unstated_cold_starts(scenario),
        cautions=cautions_on(scenario, set().union(*(batch.touched for batch in batches))) + _on_cold_worlds(scenario),
        rerun=functools.partial(_rerun, extent, jobs),
        background=[Background(each.record, each) for each in others],
    )
    return results, [rebuilder, *others]


def _run_batches(
    simulator: Simulator, extent: Extent, chosen: Chosen | None, jobs: int | None, advance: Progress
) -> list[BatchResult]:
    workers = 1 if jobs == 1 else job_count(jobs)
    method: Callable[..., BatchResult] = Simulator.alone if simulator.scenario.arrivals is None else Simulator.together
    pieces: list[tuple[Any, ...]]
    if simulator.scenario.arrivals is not None:
        pieces = [(replication, extent.n, extent.until) for replication in range(extent.replications)]
    else:
        chosen = chosen or dict.fromkeys(range(extent.replications), range(extent.n or 0))
        total = max(1, sum(map(len, chosen.values())))
        size = total if workers == 1 else min(math.ceil(total / (4 * workers)), 16 * BLOCK)
        pieces = [
            (replication, own[start : start + size], extent.until)
            for replication, own in chosen.items()
            for start in range(0, len(own), size)
        ]
    if workers == 1 or len(pieces) < 2:
        return [method(simulator, *arguments, advance) for arguments in pieces]

    import joblib

    batches = []
    # Each piece has a simulator of its own, since joblib's workers may be threads.
    calls = (joblib.delayed(method)(copy.copy(simulator), *arguments) for arguments in pieces)
    with sheltering_workers():
        finished = joblib.Parallel(workers, return_as="generator")(calls)
    for batch in finished:
        batches.append(batch)
        advance(batch.arrivals)
    return batches


def job_count(jobs: int | None) -> int:
    """Return how many workers ``jobs`` stands for. None is 1, or what an enclosing ``joblib.parallel_config`` says."""
    if jobs is None and "joblib" not in sys.modules:
        return 1
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, numbers.Integral) or jobs == 0):
        raise ScenarioError(f"`jobs=` must be a number of processes, or -1 for every core, not {jobs!r}")

    import joblib

    return joblib.effective_n_jobs(jobs)  # type: ignore[no-any-return]


def as_scenario(scenario: Scenario | Flow, **fields: Any) -> Scenario:
    if isinstance(scenario, Scenario):
        return scenario.replace(**fields) if fields else scenario
    return Scenario(scenario, **fields)


def cautions_on(scenario: Scenario, touched: set[int] | None = None) -> list[str]:
    """Return what had no effect on a run, or went beyond the evidence. ``touched`` holds the faults that struck."""
    idle = [
        f"faults[{position}], {fault!r}, touched nothing."
        for position, fault in enumerate(scenario.faults)
        if touched is not None and position not in touched
    ]
    return [*idle_settings(scenario), *beyond_observed(scenario), *idle]


def _unstated_cold_starts(scenario: Scenario) -> set[Guess]:
    """No template tells how long a function takes to start, and its owner may take that to be included."""
    if scenario.fdl is None:
        return set()
    place, claim = Place(scenario.fdl.file, 1, 1), "a function starts at once, since it is given no cold_start"
    functions = scenario.all_functions.items()
    return {Guess(place, name, claim) for name, own in functions if "cold_start" not in own.model_fields_set}


def _on_cold_worlds(scenario: Scenario) -> list[str]:
    functions = scenario.all_functions.items() if scenario.arrivals is None else ()
    cold = [name for name, function in functions if function.cold_start and not function.provisioned]
    sentence = f"Without arrivals each execution is alone, so its first call of {', '.join(cold)} always starts cold."
    return [f"{sentence} Give arrivals to see how often that really happens."] if cold else []


_announced: dict[int, set[str]] = {}


def announce(scenario: Scenario, cautions: Iterable[str]) -> None:
    """Warn of each caution once for a flow, however often it is run. Guesses are only in the answer."""
    if is_muted(FlowWarning):  # or a later run would take them for said
        return
    for note in cautions:
        key = id(scenario.flow)
        if key not in _announced:
            _announced[key] = set()
            weakref.finalize(scenario.flow, _announced.pop, key, None)
        if note not in _announced[key]:
            _announced[key].add(note)
            warnings.warn(note, FlowWarning, stacklevel=3)
