"""What a test run may do: faults, inputs, results and orders."""

import math

import pytest
from fdl.support import catch, choice, machine, retry, scope, state, step, stepped, task
from hypothesis import strategies as st
from testing.bugs import FAILED, OK, SERVER, THROTTLED, TIMEOUT, caught, scenario

import fdlsim as fs
from fdlsim.testing import (
    Crashes,
    Fails,
    Faults,
    InOrder,
    JustInTime,
    LosesAnswer,
    Returns,
    TimesOut,
    at_most_once,
    explore,
    reproduce,
    search,
)

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")

UNEXPECTED = [Fails("A", "Sim.Unexpected"), Fails("A", "Sim.Unexpected", took_effect=True)]
EXPIRIES = [TimesOut("A"), TimesOut("A", took_effect=True), TimesOut("A", took_effect=True, late=86400)]


def every(subject, finder=explore, **options):
    seen = []
    finder(subject, seen.append, ordinary_runs=0, **options).assert_holds()
    return seen


def single_faults(subject, **options):
    return [each.faults[0] for each in every(subject, max_faults=1, max_variations=0, **options)[1:]]


def both(code):
    return [Fails("A", code), Fails("A", code, took_effect=True)]


def test_errors_come_from_the_scenario_and_from_every_enclosing_rule():
    branches = [scope(task("A", Retry=[retry(THROTTLED, TIMEOUT)]), state("Fail", "F", Code="Own", Detail="d"))]
    flow = machine(state("Parallel", "P", Branches=branches, Catch=[catch("Ok", "Outer", "Own")]), OK)
    errors = {"Declined": {"probability": 0.1, "took_effect": False}, SERVER: 0.1}
    assert single_faults(scenario(flow, A={"errors": errors})) == [
        Fails("A", "Declined"),
        *both(SERVER),
        Fails("A", THROTTLED, at_once=True),
        *both("Outer"),
        *UNEXPECTED,
    ]


@pytest.mark.parametrize(
    ("timeout", "mock", "faults", "expected"),
    [
        (5, {}, True, [*UNEXPECTED, *EXPIRIES, JustInTime("A")]),
        (None, {"timeouts": {"heartbeat": 5}}, Faults(errors=[]), [*EXPIRIES, JustInTime("A")]),
        (5, {"killed_after": 5}, Faults(errors=[]), [*EXPIRIES[:2], JustInTime("A")]),
        (5, {}, Faults(no_effect=True, slow=False), [UNEXPECTED[0], EXPIRIES[0]]),
        (5, {}, Faults(errors=["X"], timeouts=False, slow=False), both("X")),
        (None, {}, {"A": {"also": ["X"]}, "*": {"no_effect": ["X"]}}, [Fails("A", "X"), *UNEXPECTED]),
        (None, {}, {"A": True, "*": False}, UNEXPECTED),
        (None, {"crash": 0.1}, Faults(errors=[]), [Crashes("A"), Crashes("A", took_effect=True)]),
        (None, {"crash": 0.1}, Faults(errors=[], crashes=False, lost=True), [LosesAnswer("A")]),
        (5, {}, False, []),
    ],
)
def test_the_faults_of_a_task(timeout, mock, faults, expected):
    assert single_faults(scenario(machine(task("A", Timeout=timeout)), A=mock), faults=faults) == expected


def test_an_outage_lends_its_error_but_strikes_no_plain_run():
    subject = scenario(machine(task("A"))).replace(faults=[fs.Outage("A", error="Down")])
    assert reproduce(subject).succeeded
    assert single_faults(subject) == [*both("Down"), *UNEXPECTED]


@pytest.mark.parametrize(
    ("twist", "mock", "outcome", "ended", "landed"),
    [
        (Fails("A", "X"), {}, "Failed", 2, None),
        (Fails("A", "X", took_effect=True, at_once=True), {}, "Failed", 0, 0),
        (TimesOut("A"), {}, "TimedOut", 5, None),
        (TimesOut("A", took_effect=True), {}, "TimedOut", 5, 2),
        (TimesOut("A", took_effect=True, late=100), {}, "TimedOut", 5, 105),
        (TimesOut("A", took_effect=True, late=100), {"killed_after": 9}, "TimedOut", 5, 9),
        (JustInTime("A"), {}, "Succeeded", 5, 5),
        (JustInTime("A"), {"callback_delay": 1}, "Succeeded", 5, 2),
        (JustInTime("A"), {"timeouts": {"heartbeat": 3}}, "Succeeded", 3, 3),
        (JustInTime("A"), {"timeouts": {"heartbeat": 3}, "heartbeat_every": 1}, "Succeeded", 5, 5),
        (Crashes("A"), {}, "TimedOut", 5, None),
        (LosesAnswer("A"), {}, "TimedOut", 5, 2),
    ],
)
def test_what_each_fault_does(twist, mock, outcome, ended, landed):
    (call,) = reproduce(scenario(machine(task("A", Timeout=5)), A={"duration": 2, **mock}), twist).calls()
    assert (call.outcome, call.ended, call.work_ended if call.took_effect else None) == (outcome, ended, landed)


def test_a_plain_run_takes_median_durations_and_has_no_random_errors():
    mock = {"duration": fs.uniform(low=2, high=6), "errors": {"X": 1}}
    execution = reproduce(scenario(machine(task("A")), A=mock))
    assert (execution.status, execution.duration) == ("Succeeded", 4)


def test_each_combination_is_run_once_and_the_fewest_faults_come_first():
    flow = machine(*(task(name, Retry=[retry(times=9)]) for name in "ABC"))
    runs = every(scenario(flow), max_faults=3)
    # k faults fall on three tasks in C(k + 2, 2) ways, and each is with or without effect.
    assert [len(each.faults) for each in runs] == [k for k in range(4) for _ in range(math.comb(k + 2, 2) * 2**k)]
    assert len({each.twists for each in runs}) == len(runs)


@pytest.mark.parametrize("finder", [explore, search])
def test_faults_are_capped_in_all_and_for_a_task(finder):
    flow = machine(*(task(name, Retry=[retry(times=9)]) for name in "AB"))
    runs = every(scenario(flow), finder, max_faults=3, faults={"A": Faults(most=1)})
    assert max(len(each.faults) for each in runs) == 3
    assert max(len(each.calls("A")) for each in runs) == 2


def finishing_orders(container, input=None, mocks=None, **options):
    runs = every(scenario(machine(container), input, **mocks or {}), faults=Faults(most=0), inputs=False, **options)
    ordered = (sorted(each.calls(), key=lambda call: call.ended) for each in runs)
    return {"".join(str(call.item[0]) if call.item else call.state for call in calls) for calls in ordered}


def test_branches_finish_in_every_order_whatever_their_durations():
    container = state("Parallel", "P", Branches=[scope(task("A"), task("a")), scope(task("B")), scope(task("C"))])
    assert finishing_orders(container, mocks={"B": {"duration": 7}}) >= {"AaBC", "AaCB", "BAaC", "BCAa", "CAaB", "CBAa"}


@pytest.mark.parametrize(("width", "expected"), [(1, {"012"}), (3, {"012", "021", "102", "120", "201", "210"})])
def test_items_change_order_only_if_they_run_together(width, expected):
    container = state("Map", "M", ItemsPath="$Input.xs", MaxConcurrency=width, Processor=scope(task("A")))
    assert finishing_orders(container, {"xs": [{}, {}, {}]}) == expected


def test_many_items_are_rotated_by_explore_and_shuffled_by_hypothesis():
    container = state("Map", "M", ItemsPath="$Input.xs", Processor=scope(task("A")))
    rotations = {"01234", "12340", "23401", "34012", "40123", "43210"}
    assert finishing_orders(container, {"xs": [{}] * 5}) == rotations
    assert len(finishing_orders(container, {"xs": [{}] * 5}, finder=search) - rotations) > 10


@pytest.mark.parametrize(
    ("condition", "example", "others"),
    [
        ("$Input.x > 10", 3, [10, 11, 9]),
        ("$Input.x > 9.5", 3, [9, 10, 11, 8]),
        ("$Input.x > 1 && $Input.x < 2", 7.5, [1, 2, 0, 3, 1.5]),
        ("$Input.x == 'ab' || $Input.x == 3", "z", ["ab", "abx", "a"]),
        ("$Input.x", True, [False]),
        ("$Input.x == null", "z", [None]),
        ("length($Input.x) > 1", [5], [[], [5, 6]]),
        ("'a' in $Input.x", ["a", "b"], [["b"]]),
        ("'a' in $Input.x", {"a": 1, "b": 2}, [{"b": 2}]),
        ("stringToJson($Input.x).k == true", '{"k":true}', ['{"k":false}']),
    ],
)
def test_inputs_are_varied_around_constants_and_keep_their_types(condition, example, others):
    subject = scenario(machine(choice("C", "Ok", Failed=condition), OK, FAILED), {"x": example, "unread": 1})
    assert repr([each.input for each in every(subject)]) == repr([{"x": x, "unread": 1} for x in [example, *others]])


def test_a_long_array_has_new_ids_and_keeps_what_its_elements_share():
    flow = machine(state("Map", "M", ItemsPath="$Input.xs", Processor=scope(state("Pass", "P"))))
    example = [{"id": "a", "n": 1, "unit": "kg"}, {"id": "b", "n": 2, "unit": "kg"}]
    runs = every(scenario(flow, {"xs": example}), faults=False, long_array=3)
    longer = [*example, {"id": "a-2", "n": 3, "unit": "kg"}]
    assert [each.input["xs"] for each in runs] == [example, [], example[:1], longer]


def test_results_are_varied_together_and_a_function_is_left_alone():
    flow = machine(task("A"), choice("C", "Ok", Failed="$Input.Body.p && $Input.Body.q"), OK, FAILED)
    returned = {"p": False, "q": False}
    report = explore(scenario(flow, A={"returns": returned}), lambda e: e.succeeded, faults=False, max_variations=2)
    assert report.counterexample.twists == (Returns("A", {"p": True, "q": True}),)
    assert len(every(scenario(flow, A={"returns": lambda call: returned}), faults=False)) == 1


def test_a_status_code_is_varied_in_the_raw_result():
    call = task("A", Action="HTTP:Request", Parameters={"url": "https://example.com", "method": "GET"})
    flow = machine(call, choice("C", "Ok", Failed="$Input.Code >= 500"), OK, FAILED)
    (twist,) = explore(scenario(flow), lambda e: e.succeeded, faults=False).counterexample.twists
    assert (twist.raw, twist.value["Code"]) == (True, 500)


def test_a_steps_result_is_varied():
    check = step("choice", "c", choices=[{"condition": "$.n == 7", "steps": [step("fail", "f")]}])
    subject = scenario(stepped(step("task", "t"), check), t={"returns": {"n": 1}})
    assert search(subject, lambda e: e.succeeded, faults=False).counterexample.twists == (Returns("t", {"n": 7}),)


SCHEMA = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"], "additionalProperties": False}


@pytest.mark.parametrize("source", [SCHEMA, st.fixed_dictionaries({"x": st.integers(0, 99)}), [{"x": 1}, {"x": 41}]])
def test_a_users_own_values_replace_the_made_up_ones(source):
    subject = scenario(machine(task("A")), {"x": 0}, A={"returns": {"x": 0}})
    found = search(subject, lambda e: e.input["x"] <= 40, inputs=source, faults=False).counterexample
    assert found.input == {"x": 41}
    found = search(subject, lambda e: e.output["Body"]["x"] <= 40, results={"A": source}, faults=False).counterexample
    assert found.twists == (Returns("A", {"x": 41}),)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"faults": {"Chrge": False}}, "faults: the flow has no task or container 'Chrge'. Did you mean 'Charge'?"),
        ({"faults": {"Charge": {"error": []}}}, "faults.Charge.error: no such field. Did you mean 'errors'?"),
        ({"faults": {"Charge": ["X"]}}, "faults.Charge: must be a Faults"),
        ({"results": {"Chrge": [{}]}}, "results: the flow has no task 'Chrge'"),
        ({"inputs": {"amount": 5}}, "inputs: must be True, False, a list"),
        ({"inputs": [5]}, "input must be a JSON object"),
        ({"inputs": SCHEMA}, "explore cannot enumerate"),
        ({"max_faults": -1}, "`max_faults=` must be a whole number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fs.ScenarioError) as refusal:
        explore(scenario(machine(task("Charge"))), at_most_once("Charge"), **options)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("twists", "message"),
    [
        ([Fails("A", "X", call=2)], "never came to"),
        ([Fails("Z", "X")], "never came to"),
        ([InOrder("A", [1, 0])], "never came to"),
        ([Fails("A", "X"), TimesOut("A")], "the same call"),
        ([{"x": 1}], "takes twists"),
    ],
)
def test_reproduce_refuses_a_twist_that_would_prove_nothing(twists, message):
    with pytest.raises(fs.ScenarioError, match=message):
        reproduce(scenario(machine(task("A", Catch=caught("Ok")), OK)), *twists)


def test_a_python_decider_is_explored_through_its_activities():
    from fdlsim import swf

    def pay(decision_task):
        for event in decision_task.events:
            if event.type == "ActivityTaskCompleted":
                yield swf.decisions.complete()
            elif event.type in ("WorkflowExecutionStarted", "ActivityTaskFailed"):
                yield swf.decisions.schedule("Charge")

    subject = fs.Scenario(swf.Decider(pay, activities=["Charge", "Refund"]), activities={"*": {"duration": 1}})
    for finder in (explore, search):
        report = finder(subject, at_most_once("Charge"))
        assert report.counterexample.twists == (Fails("Charge", "Sim.Unexpected", took_effect=True),)
        assert [target.state for target in report.coverage.missed] == ["Refund"]
