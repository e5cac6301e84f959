"""The edges of an attempt's life, as `simulate` journals them: late work, aborts, queues and faults."""

import pytest
from building import catch, distributed, flow, items, parallel, retry, rows, simulate, state, task, wait

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

TIMES = "scheduled started ended work_ended outcome took_effect"
MANY = 8  # executions, from which draws are made across them


def first(results):
    return results.attempts[results.attempts["execution"] == 0]


def test_late_work_that_nobody_can_notice_still_has_its_end_and_its_effect():
    script = [{"duration": 9}, {"duration": 7, "error": "Busy"}, {"duration": 2}]
    results = simulate(fs.Scenario(flow(task("A", Timeout=2, Retry=retry(2))), activities={"A": script}), MANY)
    assert rows(first(results), TIMES) == [
        (0, 0, 2, 9, "TimedOut", True),
        (3, 3, 5, 10, "TimedOut", False),
        (6, 6, 8, 8, "Succeeded", True),
    ]


def test_an_attempt_that_would_time_out_can_be_aborted_first():
    failing = [wait("Pause", 1), state("Fail", "Stop", Code="Meant", Detail="-")]
    definition = flow(parallel("Both", [task("A", Timeout=2)], failing))
    results = simulate(fs.Scenario(definition, activities={"A": {"duration": 9}}), MANY)
    assert rows(first(results), TIMES) == [(0, 0, 1, 9, "Aborted", True)]


def test_a_queued_attempt_is_in_time_starts_too_late_or_expires_in_the_queue():
    scenario = fs.Scenario(
        flow(task("A", Timeout=5)), activities={"A": {"duration": 2}}, workers={"A": 1}, arrivals=[0, 0, 0, 0]
    )
    assert rows(simulate(scenario).attempts, f"{TIMES} timeout") == [
        (0, 0, 2, 2, "Succeeded", True, None),
        (0, 2, 4, 4, "Succeeded", True, None),
        (0, 4, 5, 6, "TimedOut", True, "SCHEDULE_TO_CLOSE"),
        (0, None, 5, None, "TimedOut", False, "SCHEDULE_TO_CLOSE"),
    ]


def test_an_outage_that_opens_while_an_attempt_is_queued_strikes_it():
    scenario = fs.Scenario(
        flow(task("A")),
        activities={"A": {"duration": 2}},
        workers={"A": 1},
        arrivals=[0, 0, 0],
        faults=[fs.Outage("A", start=1, duration=2, error="Down")],
    )
    assert rows(simulate(scenario).attempts, "error") == [(None,), ("Down",), (None,)]


@pytest.mark.parametrize(("timeout", "told"), [(4, True), (5, False)])
def test_a_timeout_for_all_attempts_is_a_guess_even_if_no_attempt_times_out(timeout, told):
    script = [{"duration": 2, "error": "Busy"}, {"duration": 2}]  # with the backoff, five seconds
    results = simulate(fs.Scenario(flow(task("A", Timeout=timeout, Retry=retry(1))), activities={"A": script}), MANY)
    assert any("applies to each attempt" in note for note in results.notes) is told


@pytest.mark.parametrize(
    ("state_timeout", "flow_timeout", "outcome"), [(9, 9, "Succeeded"), (2, 9, "TimedOut"), (9, 2, "Aborted")]
)
def test_a_function_is_asked_for_an_attempts_duration_only_once(state_timeout, flow_timeout, outcome):
    asked = []
    mock = {"duration": lambda call: asked.append(call.execution) or 3, "returns": lambda call: {}}
    definition = flow(task("A", Timeout=state_timeout), Timeout=flow_timeout)
    results = simulate(fs.Scenario(definition, activities={"A": mock}), MANY)
    # The last and the first are then rebuilt, to see that the function depends on nothing but its call.
    assert (asked, rows(first(results), "outcome work_ended")) == ([*range(MANY), MANY - 1, 0], [(outcome, 3)])


def test_a_call_that_is_kept_still_has_its_own_input_and_parameters():
    calls = []
    mock = {"returns": lambda call: calls.append(call) or {"by": call.state}}
    simulate(fs.Scenario(flow(task("A"), task("B")), input={"id": 7}, activities={"*": mock}), 1)
    assert [call.input for call in calls[:2]] == [{"id": 7}, {"Body": {"by": "A"}}]
    assert calls[0].parameters == {"resourceArn": "acs:fc:::functions/A", "invocationType": "Sync", "body": {"id": 7}}


def test_a_try_that_fails_before_its_call_takes_no_entry_of_the_script():
    asked = {"resourceArn": "f", "invocationType": "Sync", "body.$": "1 / $Context.Current.RetryCount"}
    definition = flow(task("A", Parameters=asked, Retry=retry(1), Catch=catch("End")), state("Succeed", "End"))
    results = simulate(fs.Scenario(definition, activities={"A": [{"duration": 4}, {"duration": 8}]}), MANY)
    assert rows(first(results), "attempt started ended") == [(2, 1, 5)]


def test_attempts_that_begin_together_are_listed_by_item():
    mock = {"duration": fs.exponential(mean=1)}
    scenario = fs.Scenario(flow(distributed("Each", task("A"))), input=items(12), activities={"A": mock})
    assert first(simulate(scenario, MANY))["item"].tolist() == [f"[{index}]" for index in range(12)]


def test_many_listed_inputs_each_keep_their_own_shaped_data():
    doubled = state("Pass", "Double", OutputConstructor={"seconds.$": "intAdd($Input.n, $Input.n)"})
    pause = {"Type": "Wait", "Name": "Pause", "Seconds.$": "$Input.seconds"}
    results = simulate(fs.Scenario(flow(doubled, pause), input=[{"n": n} for n in range(1, 101)]), 300)
    assert results.executions["duration"].tolist() == [*range(2, 201, 2)] * 3


def test_an_outage_strikes_an_attempt_that_would_have_timed_out():
    scenario = fs.Scenario(
        flow(task("A", Timeout=2)), activities={"A": {"duration": 9}}, faults=[fs.Outage("A", start=0, error="Down")]
    )
    assert rows(first(simulate(scenario, MANY)), "took_effect") == [(False,)]


def test_unlimited_deciders_are_no_load_on_a_tasks_own_list():
    fields = {"workers": {"A": 1}, "arrivals": fs.constant(rate=0.5), "deciders": {"latency": 0.5}}
    results = simulate(fs.Scenario(flow(task("A")), activities={"A": {"duration": 1}}, **fields), 100)
    assert results.task_lists["attempts"].to_dict() == {"(deciders)": 100, "A": 100}
    assert set(results.decisions["task_list"]) == {"(deciders)"}


def test_a_timeout_that_could_not_be_computed_is_no_guess():
    computed = {"Timeout.$": "$Input.seconds"}
    definition = flow(task("A", **computed), task("B", **computed, Retry=retry(1, 5)))
    results = simulate(fs.Scenario(definition, input={"seconds": 1}, activities={"*": {}}), 1)
    assert rows(results.executions, "end_state error") == [("B", "Sim.ExpressionError")]
    assert not any("applies to each attempt" in note for note in results.notes)
