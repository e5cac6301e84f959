"""Flows whose rare failures have a probability in closed form, worked out apart from fdlsim."""

import math
from typing import NamedTuple

from building import each, flow, items, parallel, retry, state, task, wait
from scipy import integrate, stats

import fdlsim as fs
from fdlsim.testing import at_most_once, before, ends_within


class Case(NamedTuple):
    scenario: fs.Scenario
    invariants: tuple
    truth: float


def stated(**fields):
    return {"persistence": 0, **fields}


def failing(probability):
    return stated(duration=0.1, errors={"Busy": {"probability": probability, "took_effect": False}})


def lognormal_tail(seconds, sigma):
    return stats.norm.sf(math.log(seconds) / sigma)


def exhausted_retries(tries=3):
    return Case(fs.Scenario(flow(task("A", Retry=retry(tries - 1))), activities={"A": failing(0.01)}), (), 0.01**tries)


def exhausted_timeouts():
    mock = stated(duration=fs.exponential(mean=1))
    return Case(fs.Scenario(flow(task("A", Timeout=4, Retry=retry(3))), activities={"A": mock}), (), math.exp(-16))


def double_effect():
    """The first attempt to run times out, after up to two refusals. A later one is not refused."""
    mock = stated(
        duration=fs.lognormal(median=1, sigma=0.6),
        errors={"FC.ResourceThrottled": {"probability": 0.1, "at_once": True}},
    )
    scenario = fs.Scenario(flow(task("A", Timeout=17, Retry=retry(3))), activities={"A": mock})
    late = 0.9 * lognormal_tail(17, 0.6)
    return Case(scenario, (at_most_once("A"),), sum(0.1**k * late * (1 - 0.1 ** (3 - k)) for k in range(3)))


def light_tails(count=5, deadline=23):
    scenario = fs.Scenario(
        flow(*(task(f"T{k}") for k in range(count))), activities={"*": stated(duration=fs.exponential(mean=1))}
    )
    return Case(scenario, (ends_within(deadline),), stats.gamma(count).sf(deadline + 0.001))


def heavy_tails(deadline=130):
    scenario = fs.Scenario(
        flow(task("A"), task("B")), activities={"*": stated(duration=fs.lognormal(median=1, sigma=1))}
    )
    one, half = stats.lognorm(1), (deadline + 0.001) / 2
    # Either both pass half the deadline, or one does not and the other takes the rest.
    shorter = integrate.quad(lambda x: one.pdf(x) * one.sf(2 * half - x), 0, half, points=[1, 10], epsabs=0)[0]
    return Case(scenario, (ends_within(deadline),), 2 * shorter + one.sf(half) ** 2)


def branches():
    three = [[task(f"T{branch}{k}") for k in range(3)] for branch in range(3)]
    scenario = fs.Scenario(flow(parallel("All", *three)), activities={"*": stated(duration=fs.exponential(mean=1))})
    return Case(scenario, (ends_within(20),), -math.expm1(3 * math.log1p(-stats.gamma(3).sf(20.001))))


def map_of_50(**attributes):
    scenario = fs.Scenario(
        flow(each("Each", task("A", Retry=retry(3)), **attributes)), input=items(50), activities={"A": failing(0.012)}
    )
    return Case(scenario, (), -math.expm1(50 * math.log1p(-(0.012**4))))


def slow_item():
    mock = stated(duration=fs.lognormal(median=1, sigma=0.5))
    tested = flow(each("Each", task("A"), MaxConcurrency=50, ProcessorConfig={"ExecutionMode": "Standard"}))
    return Case(
        fs.Scenario(tested, input=items(50), activities={"A": mock}),
        (ends_within(15),),
        50 * lognormal_tail(15.001, 0.5),
    )


def items_in_turn():
    scenario = fs.Scenario(
        flow(each("Each", task("A"), MaxConcurrency=1)),
        input=items(20),
        activities={"A": stated(duration=fs.exponential(mean=1))},
    )
    return Case(scenario, (ends_within(48),), stats.gamma(20).sf(48.001))


def tolerance():
    tested = flow(each("Each", task("A"), ProcessorConfig={"ExecutionMode": "Standard"}, ToleratedFailureCount=3))
    scenario = fs.Scenario(tested, input=items(30), activities={"A": failing(0.002)}, good=["Each"])
    return Case(scenario, (), stats.binom(30, 0.002).sf(3))


def _polling(mock, timeout):
    done = state("Choice", "Done?", Branches=[{"Condition": "$Input.Body.done == true", "Next": "End"}], Default="Nap")
    tested = flow(task("Poll"), done, wait("Nap", 10, Next="Poll"), state("Succeed", "End"), Timeout=timeout)
    return fs.Scenario(tested, activities={"Poll": mock})


def polled_job():
    job = fs.Job(started_by=None, duration=fs.exponential(mean=15), pending={"done": False}, done={"done": True})
    return Case(_polling({"job": job}, 205), (), math.exp(-200 / 15))


def polls_at_random():
    results = [{"value": {"Body": {"done": False}}, "weight": 0.6}, {"value": {"Body": {"done": True}}, "weight": 0.4}]
    return Case(_polling({"raw_results": results}, 265), (), 0.6**27)


def persistence():
    """The first attempt times out, and each of two retries is as slow, or else draws afresh."""
    mock = {"duration": fs.lognormal(median=1, sigma=1), "persistence": 0.1}
    late = lognormal_tail(40, 1)
    scenario = fs.Scenario(flow(task("A", Timeout=40, Retry=retry(2))), activities={"A": mock})
    return Case(scenario, (), late * (0.1 + 0.9 * late) ** 2)


def cold_or_slow():
    warm, cold = fs.lognormal(median=1, sigma=0.6), fs.lognormal(median=4, sigma=0.4)
    scenario = fs.Scenario(
        flow(task("A", Timeout=20)), activities={"A": stated(duration=fs.mixture((0.99, warm), (0.01, cold)))}
    )
    return Case(scenario, (), 0.99 * lognormal_tail(20, 0.6) + 0.01 * lognormal_tail(5, 0.4))


def race():
    mocks = {"A": fs.lognormal(median=1, sigma=0.5), "B": fs.lognormal(median=25, sigma=0.5)}
    activities = {name: stated(duration=duration) for name, duration in mocks.items()}
    scenario = fs.Scenario(flow(parallel("Both", [task("A")], [task("B")])), activities=activities)
    return Case(scenario, (before("A", "B"),), lognormal_tail(25, math.hypot(0.5, 0.5)))


CASES = {
    "exhausted retries": exhausted_retries,
    "exhausted retries, far": lambda: exhausted_retries(4),
    "exhausted timeouts": exhausted_timeouts,
    "double effect": double_effect,
    "light tails": light_tails,
    "light tails, near": lambda: light_tails(3, 14),
    "light tails, far": lambda: light_tails(5, 31),
    "heavy tails": heavy_tails,
    "a Parallel": branches,
    "a Map of 50": map_of_50,
    "a Map of 50, in turn": lambda: map_of_50(MaxConcurrency=1),
    "one slow item of 50": slow_item,
    "20 items in turn": items_in_turn,
    "a Map's tolerance": tolerance,
    "a polled job": polled_job,
    "polls at random": polls_at_random,
    "persistence": persistence,
    "a mixture": cold_or_slow,
    "a race": race,
}
