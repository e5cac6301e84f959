"""What a plain simulation shows is found too, shrunk, and pasted."""

import subprocess
import sys

import pytest
from building import each, flow, items, parallel, retry, state, task, wait
from hypothesis import find, settings

import fdlsim as fs
from fdlsim.testing import (
    Faults,
    Interleaved,
    JobEnds,
    Overruns,
    Stuck,
    Takes,
    always_ends,
    at_most_once,
    ends_within,
    executions,
    explore,
    no_unhandled_error,
    search,
)
from fdlsim.testing.ordering import interleavings

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")
finders = pytest.mark.parametrize("finder", [explore, search])


def one_task(timeout=None, **mock):
    return fs.Scenario(flow(task("A", Timeout=timeout, Retry=retry(3))), activities={"A": mock})


def fails_when_pasted(report, scenario, **names):
    exec(report.test, names)
    (test,) = (value for name, value in names.items() if name.startswith("test_"))
    with pytest.raises(AssertionError):
        test(scenario)
    return True


@finders
def test_what_breaks_one_run_in_a_hundred_is_found_and_shrunk(finder):
    mocks = {"*": {"duration": fs.uniform(1, 2)}, "Third": {"duration": fs.mixture((0.99, 1), (0.01, 30))}}
    scenario = fs.Scenario(flow(*map(task, ["First", "Second", "Third", "Fourth"])), activities=mocks)
    report = finder(scenario, ends_within(20))
    assert (report.counterexample.twists, report.counterexample.number) == ((Takes("Third", 30),), 0)
    assert fails_when_pasted(report, scenario)


def test_the_strategy_has_ordinary_runs_and_shrinks_them():
    scenario = fs.Scenario(flow(task("A"), task("B")), activities={"*": {"duration": fs.mixture((0.8, 1), (0.2, 30))}})
    found = find(
        executions(scenario), lambda run: run.duration > 20, settings=settings(derandomize=True, database=None)
    )
    assert [twist.seconds for twist in found.twists] == [30]


def many_errors():
    mock = {"duration": 1, "errors": {"Busy": 0.1}}
    return fs.Scenario(flow(each("Each", task("A", Retry=retry(9)))), input=items(20), activities={"A": mock})


def few_retries(execution):
    return len(execution.calls()) - len(execution.input["items"]) < 4


def test_an_ordinary_run_may_have_more_than_two_faults_unless_the_user_says():
    assert len(explore(many_errors(), few_retries, max_variations=0).counterexample.faults) == 4
    report = explore(many_errors(), few_retries, max_variations=0, max_faults=1)
    assert (bool(report), "within the faults that were allowed" in repr(report)) == (True, True)


def test_ordinary_runs_are_tried_even_when_the_budget_has_run_out():
    assert explore(many_errors(), few_retries, max_runs=5).counterexample is not None


@pytest.mark.parametrize("faults", [False, Faults(errors=[], timeouts=False), Faults(no_effect=True)])
def test_ordinary_runs_keep_to_the_faults_that_are_allowed(faults):
    scenario = one_task(2, duration=fs.exponential(1), errors={"Lost": fs.ErrorRate(0.2, took_effect=True)})
    assert explore(scenario, at_most_once("A"), faults=faults)


def test_slow_input_may_stay_slow_unless_the_scenario_says_not():
    def attempts_left(execution):
        return len(execution.calls()) < 4

    scenario = one_task(2, duration=fs.mixture((0.97, 1), (0.03, 5)))
    assert explore(scenario, attempts_left).counterexample.twists == tuple(Overruns("A", 5, call=k) for k in (1, 2, 3))
    assert explore(scenario.vary({"activities.A.persistence": 0}), attempts_left)


@finders
def test_a_slow_callback_and_a_rare_draw_are_found(finder):
    waiting = fs.Scenario(
        flow(task("A", TaskMode="WaitForCustomCallback")), activities={"A": {"callback_delay": fs.exponential(1)}}
    )
    assert finder(waiting, ends_within(4)).counterexample.twists[0].callback_delay > 4
    drawing = one_task(raw_result=lambda call: {"x": call.rng.random()})
    assert finder(drawing, lambda run: not run.succeeded or run.output["x"] < 0.99).counterexample is not None


@finders
@pytest.mark.parametrize(
    "world",
    [{"workers": {"A": 1}, "arrivals": fs.poisson(0.8)}, {"faults": [fs.Slowdown("A", factor=99, probability=0.02)]}],
)
def test_what_only_the_load_or_a_fault_in_time_breaks_is_found(finder, world):
    scenario = fs.Scenario(flow(task("A")), activities={"A": {"duration": 1}}, **world)
    report = finder(scenario, ends_within(5))
    assert (report.counterexample.duration > 5, fails_when_pasted(report, scenario)) == (True, True)
    assert "Left out of the scenario" in repr(finder(scenario, ends_within(5), max_faults=1))


def test_there_are_as_many_interleavings_as_merges_that_are_not_orders():
    assert [len(interleavings(counts)) for counts in [(1, 1), (2, 2), (3, 3), (2, 2, 2)]] == [0, 6 - 2, 20 - 2, 90 - 6]
    assert len(interleavings((5, 5, 5))) == 100


@finders
def test_a_lost_update_is_found_though_no_duration_varies(finder):
    def read(call):
        call.store[call.state[-1]] = call.store.get("count", 0)
        return {}

    def write(call):
        call.store["count"] = call.store[call.state[-1]] + 1
        return {}

    both = flow(parallel("Both", *([task(f"Read{k}"), task(f"Write{k}")] for k in (1, 2))))
    mocks = {"Read1": {"duration": 1, "returns": read}, "Read2": {"duration": 5, "returns": read}}
    scenario = fs.Scenario(both, activities=mocks | {"*": {"duration": 1, "returns": write}})
    report = finder(scenario, lambda run: run.store["count"] == 2, faults=Faults(most=0))
    assert report.counterexample.twists == (Interleaved("Both", [0, 1, 0, 1]),)
    assert fails_when_pasted(report, scenario)


def polling(mock, *ends):
    options = [{"Condition": f'$Input.Body.state == "{name}"', "Next": "End"} for name in ends]
    states = [task("Poll"), state("Choice", "Ready", Branches=options, Default="Pause"), wait("Pause", 10, Next="Poll")]
    return fs.Scenario(flow(*states, state("Succeed", "End"), Timeout=600), activities={"Poll": mock})


ANSWERS = {name: {"state": name} for name in ("pending", "done", "failed")}
JOB = {"job": fs.Job(started_by=None, duration=15, failure_rate=1e-6, **ANSWERS)}
NEVER_FAILS = Faults(errors=[], timeouts=False)


@finders
@pytest.mark.parametrize(
    "mock",
    [JOB, [{"returns": ANSWERS["pending"]}, {"returns": ANSWERS["done"]}], {"returns": ANSWERS["done"]}],
    ids=["job", "script", "constant"],
)
def test_a_poll_may_never_change_its_answer(finder, mock):
    scenario = polling(mock, "done", "failed")
    report = finder(scenario, always_ends, faults=NEVER_FAILS)
    assert [type(twist) for twist in report.counterexample.twists] == [Stuck]
    assert fails_when_pasted(report, scenario)
    assert finder(scenario, always_ends, faults=NEVER_FAILS.replace(stuck=False))


def test_a_job_that_has_failed_stays_failed():
    found = explore(polling(JOB, "done"), always_ends, faults=False).counterexample
    assert found.twists == (JobEnds("Poll", failed=True),)


def test_the_report_claims_only_what_it_covered():
    scenario = fs.Scenario(flow(task("A")), activities={"A": {"duration": fs.exponential(1)}})
    assert "What breaks in under 0.92% of such runs may have been missed" in repr(explore(scenario, always_ends))
    assert "No ordinary run was tried" in repr(explore(scenario, no_unhandled_error, faults=False, ordinary_runs=0))


def test_no_example_pays_for_importing_pandas():
    program = f"""
import sys
import fdlsim as fs
from fdlsim.testing import executions

strategy = executions(fs.Scenario(fs.loads({flow(task("A")).definition!r}), activities={{"A": {{}}}}))
assert "pandas" in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
