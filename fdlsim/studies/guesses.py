"""The numbers that a scenario guesses at, each with a way to multiply it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from fdlsim.common.addresses import format_address
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.arrivals import Arrivals, Bursts, Constant, Poisson, Together, steps_of
from fdlsim.scenario.capacity import MOST_WORKERS
from fdlsim.scenario.distributions import Distribution, Floats
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path

Kind = Literal["time", "chance", "load", "limit"]
Changed = tuple[Scenario, str]  # with the change in words

_FEWEST_CALLS = 10  # of a rate limit, below which whole calls are too coarse a step


@dataclass(frozen=True)
class Guess:
    """One input of a scenario.

    Attributes:
        name: What it is, as a sentence would say it.
        times: Gives the scenario with this input multiplied by a factor, and everything else as it is.
    """

    setting: str
    name: str
    kind: Kind
    times: Callable[[float], Changed]

    def worse(self, factor: float) -> Changed:
        return self.times(1 / factor if self.kind == "limit" else factor)


def guesses_of(scenario: Scenario) -> list[Guess]:
    """Return each time, chance of failure, load and limit, those of background flows too. Zeros are left out."""
    found = [*_of_one_flow(scenario), *_of_functions(scenario), *_of_the_service(scenario)]
    for position, neighbour in enumerate(scenario.background):
        # A limit that is stated twice counts only where it is stated first.
        earlier = {guess.setting for each in (scenario, *scenario.background[:position]) for guess in _limits(each)}
        own = (guess for guess in _of_one_flow(neighbour) if guess.setting not in earlier)
        found += (_in_background(scenario, position, guess) for guess in own)
    return found


def _of_one_flow(scenario: Scenario) -> Iterator[Guess]:
    for task in scenario.requests:
        yield from _of_task(scenario, task)
    yield from _limits(scenario)
    if scenario.arrivals is not None:
        yield from _of_arrivals(scenario, scenario.arrivals, ("arrivals",))


def _in_background(scenario: Scenario, position: int, guess: Guess) -> Guess:
    def times(factor: float) -> Changed:
        background = list(scenario.background)
        background[position], words = guess.times(factor)
        return scenario.replace(background=background), words

    name = f"{guess.name} in the background flow {scenario.background[position].flow.name}"
    return replace(guess, setting=f"background[{position}].{guess.setting}", name=name, times=times)


# Mocks


def _of_task(scenario: Scenario, task: str) -> Iterator[Guess]:
    script = scenario.script(task)

    def guess(path: Path, name: str, kind: Kind, change: Callable[[Activity, float], Activity]) -> Guess:
        def times(factor: float) -> Changed:
            changed = tuple(change(entry, factor) for entry in script)
            words = _longer(factor) if kind == "time" else _likelier(script, changed, path)
            return scenario.replace(activities=scenario.activities | {task: changed}), words

        return Guess(format_address(("activities", task, *path)), name, kind, times)

    if any(entry.duration or entry.process or any(rate.duration for rate in entry.errors.values()) for entry in script):
        yield guess(("scale",), f"how long {task} takes", "time", _with_scale)
    if any(entry.callback_delay for entry in script):
        yield guess(("callback_delay",), f"how long {task} waits for its callback", "time", _with_callback_delay)
    if any(entry.job and entry.job.duration for entry in script):
        yield guess(("job", "duration"), f"how long the job of {task} takes", "time", _with_job_duration)

    codes = dict.fromkeys(code for entry in script for code in entry.errors)
    chances: dict[Path, str] = {("errors", code): f"{task} fails with {code}" for code in codes}
    chances[("job", "failure_rate")] = f"the job of {task} fails"
    chances[("crash",)] = f"a worker of {task} crashes"
    chances[("lost",)] = f"the answer of {task} is lost"
    for path, event in chances.items():
        if any(_chance_at(entry, path) for entry in script):
            yield guess(path, f"how often {event}", "chance", partial(_with_chance, path))


def _with_scale(mock: Activity, factor: float) -> Activity:
    scale = mock.scale
    if isinstance(scale, str):
        return mock.replace(scale=f"({scale}) * {factor:.12f}")
    return mock.replace(scale=(lambda call: scale(call) * factor) if callable(scale) else scale * factor)


def _with_callback_delay(mock: Activity, factor: float) -> Activity:
    return mock.replace(callback_delay=_stretched(mock.callback_delay, factor))


def _with_job_duration(mock: Activity, factor: float) -> Activity:
    if mock.job is None:
        return mock
    return mock.replace(job=mock.job.replace(duration=_stretched(mock.job.duration, factor)))


def _chance_at(mock: Activity, path: Path) -> float:
    match path:
        case ("errors", str(code)):
            return mock.errors[code].probability if code in mock.errors else 0.0
        case ("job", _):
            return mock.job.failure_rate if mock.job else 0.0
    return float(getattr(mock, str(path[0])))


def _with_chance(path: Path, mock: Activity, factor: float) -> Activity:
    chance = min(1.0, _chance_at(mock, path) * factor)
    if not chance:
        return mock
    match path:
        case ("errors", str(code)):
            room = 1 - sum(rate.probability for other, rate in mock.errors.items() if other != code)
            return mock.replace(errors=mock.errors | {code: mock.errors[code].replace(probability=min(chance, room))})
        case ("job", _) if mock.job:
            return mock.replace(job=mock.job.replace(failure_rate=chance))
    return mock.replace(**{str(path[0]): chance})


def _likelier(before: tuple[Activity, ...], after: tuple[Activity, ...], path: Path) -> str:
    old, new = (max(_chance_at(entry, path) for entry in script) for script in (before, after))
    return _chances_text(old, new)


def _chances_text(old: float, new: float) -> str:
    return f"{100 * old:.4g}% to {100 * new:.4g}%"


class Stretched(Distribution):
    """Another distribution, times a factor. A file has no form for it."""

    duration: Distribution
    factor: float

    def quantile(self, shares: Floats) -> Floats:
        return self.duration.quantile(shares) * self.factor

    def ranked(self) -> Distribution:
        return Stretched(duration=self.duration.ranked(), factor=self.factor)


def _stretched(duration: float | Distribution, factor: float) -> float | Distribution:
    return Stretched(duration=duration, factor=factor) if isinstance(duration, Distribution) else duration * factor


def _longer(factor: float) -> str:
    return f"{100 * abs(factor - 1):.4g}% {'longer' if factor > 1 else 'shorter'}"


def _time(scenario: Scenario, path: Path, name: str, duration: float | Distribution) -> Guess:
    setting = format_address(path)
    return Guess(
        setting, name, "time", lambda factor: (scenario.vary({setting: _stretched(duration, factor)}), _longer(factor))
    )


# Load and limits


def _of_arrivals(scenario: Scenario, arrivals: Arrivals, path: Path) -> Iterator[Guess]:
    """Given start times are facts, and have no rate to multiply."""
    if isinstance(arrivals, Together):
        for position, process in enumerate(arrivals.processes):
            yield from _of_arrivals(scenario, process, (*path, "processes", position))
    elif isinstance(arrivals, Bursts):
        yield _level(scenario, (*path, "size"), "the size of a burst", "load", arrivals.size, "at once", _whole)
    elif isinstance(arrivals, Poisson | Constant):
        yield _level(scenario, (*path, "rate"), "the arrival rate", "load", arrivals.rate, "a second", _product)


def _limits(scenario: Scenario) -> Iterator[Guess]:
    for name, pool in scenario.workers.items():
        if any(steps_of(pool.count).values()):
            yield _workers(scenario, name)
    for name, limit in scenario.rate_limits.items():
        words, unit = f"the rate limit {name}", f"calls in {limit.per:g} s"
        by_calls = _level(scenario, ("rate_limits", name, "calls"), words, "limit", limit.calls, unit, _whole)
        few = limit.calls < _FEWEST_CALLS
        yield replace(by_calls, times=partial(_with_period, scenario, name)) if few else by_calls


def _workers(scenario: Scenario, name: str) -> Guess:
    # By way of the count, since a bare schedule would replace the pool's queue too.
    path, count = ("workers", name, "count"), scenario.workers[name].count
    guess = _level(scenario, path, f"the number of workers for {name}", "limit", count, "workers", _whole)
    return replace(guess, setting=format_address(path[:2]))


def _with_period(scenario: Scenario, name: str, factor: float) -> Changed:
    limit = scenario.rate_limits[name]
    changed = scenario.vary({format_address(("rate_limits", name, "per")): limit.per / factor})
    return changed, f"{limit.calls:g} to {limit.calls * factor:.4g} calls in {limit.per:g} s"


def _of_functions(scenario: Scenario) -> Iterator[Guess]:
    for name, function in scenario.all_functions.items():
        if function.cold_start:
            yield _time(scenario, ("functions", name, "cold_start"), f"the cold start of {name}", function.cold_start)
        if function.concurrency:
            setting = format_address(("functions", name, "concurrency"))
            yield Guess(setting, f"the concurrency of {name}", "limit", partial(_with_concurrency, scenario, name))


def _with_concurrency(scenario: Scenario, name: str, factor: float) -> Changed:
    function = scenario.all_functions[name]
    count = _whole(function.reserved, factor)
    fields = {"concurrency": count, "provisioned": min(function.provisioned, count)}
    changes = {format_address(("functions", name, field)): value for field, value in fields.items()}
    return scenario.vary(changes), f"{function.reserved:,} to {count:,} instances"


def _of_the_service(scenario: Scenario) -> Iterator[Guess]:
    if instances := scenario.quotas.instances:
        yield _level(scenario, ("quotas", "instances"), "the account's limit", "limit", instances, "instances", _whole)
    deciders = scenario.deciders
    if deciders is None:
        return
    if deciders.latency:
        yield _time(scenario, ("deciders", "latency"), "how long a decision takes", deciders.latency)
    if count := deciders.count:
        yield _level(scenario, ("deciders", "count"), "the number of deciders", "limit", count, "deciders", _whole)
    if deciders.crash:
        yield Guess("deciders.crash", "how often a decider crashes", "chance", partial(_with_crash, scenario))


def _with_crash(scenario: Scenario, factor: float) -> Changed:
    assert scenario.deciders is not None
    chance = min(1.0, scenario.deciders.crash * factor)
    return scenario.vary({"deciders.crash": chance}), _chances_text(scenario.deciders.crash, chance)


def _level(
    scenario: Scenario,
    path: Path,
    name: str,
    kind: Kind,
    level: float | dict[float, float],
    unit: str,
    multiply: Callable[[float, float], float],
) -> Guess:
    """Return the guess of a number or a schedule of numbers."""
    setting, steps = format_address(path), steps_of(level)

    def times(factor: float) -> Changed:
        changed = {time: multiply(value, factor) for time, value in steps.items()}
        words = f"{max(steps.values()):,.6g} to {max(changed.values()):,.6g} {unit}"
        value: Any = changed if isinstance(level, dict) else changed[0]
        return scenario.vary({setting: value}), words + (" at the peak" if len(steps) > 1 else "")

    return Guess(setting, name, kind, times)


def _product(value: float, factor: float) -> float:
    return value * factor


def _whole(count: float, factor: float) -> int:
    """Return the nearest whole number that differs. Having none at all is no small change, so 1 can only become 2."""
    if not count:
        return 0
    nearest = round(count * factor)
    if factor > 1 or count == 1:
        return min(max(nearest, int(count) + 1), max(MOST_WORKERS, int(count)))
    return max(1, min(nearest, int(count) - 1))
