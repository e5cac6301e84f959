"""Where ``check`` says that the event quota ends an execution, a run ends."""

import re
from pathlib import Path

import pytest
from fdl.support import catch, choice, machine, mapped, retry, scope, state, step, stepped, task

import fdlsim as fs

OK = state("Succeed", "Ok")
PAUSE = state("Wait", "Pause", Seconds=7)
DONE = choice("Done", "Pause", Ok="$Input.Body.done")
QUOTA = 700  # small, so that the runs are quick

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")


def found(definition, code="event-quota", quota=QUOTA):
    return [each for each in fs.check(fs.loads(definition), event_quota=quota) if each.code == code]


def number(before, finding):
    return int(re.search(rf"{before} ([\d,]+)", finding.message)[1].replace(",", ""))


def run(definition, items=0, **activities):
    activities["*"] = fs.Activity(duration=0, returns={"done": False})
    given = {"xs": [{}] * items}
    return fs.run(fs.Scenario(fs.loads(definition), input=given, activities=activities, quotas=fs.Quotas(events=QUOTA)))


def each(*states, **attributes):
    return state(
        "Map", "Each", **{"ItemsPath": "$Context.Execution.Input.xs", "Processor": scope(*states), **attributes}
    )


def foreach(*steps):
    return step("foreach", "each", iterationMapping={"collection": "$.xs", "item": "x"}, steps=list(steps))


def step_loop(*first):
    leave = step("choice", "c", choices=[{"condition": "$.done", "goto": "ok"}], default={"goto": "w"})
    wait = step("wait", "w", duration="$.pause", inputMappings=mapped(pause=7))
    return stepped(*first, wait, step("task", "poll"), leave, step("pass", "ok"))


MAPS = {
    "alone": machine(each(task("A"))),
    "between tasks": machine(task("Before"), each(task("A"), state("Pass", "P")), task("After"), OK),
    "of callbacks": machine(each(task("A", TaskMode="WaitForSystemCallback"))),
    "of parallels": machine(each(state("Parallel", "P", Branches=[scope(task("A")), scope(task("B"))]))),
    "in a branch": machine(state("Parallel", "P", Branches=[scope(each(task("A"))), scope(task("B"))]), task("C")),
    "steps": stepped(step("task", "first"), foreach(step("task", "a"), step("pass", "p")), step("task", "last")),
    "in a choice": stepped(step("choice", "c", choices=[{"condition": "true", "steps": [foreach(step("task", "a"))]}])),
}
LOOPS = {
    **{
        f"after {count} states": machine(*(state("Pass", f"P{n}") for n in range(count)), PAUSE, task("Poll"), DONE, OK)
        for count in range(4)  # which moves the end through each state of the round
    },
    "that waits last": machine(task("Poll"), DONE, {**PAUSE, "Next": "Poll"}, OK),
    "in a branch": machine(state("Parallel", "P", Branches=[scope(PAUSE, task("Poll"), DONE, OK)])),
    "steps": step_loop(step("task", "submit")),
}


@pytest.mark.parametrize("definition", MAPS.values(), ids=MAPS)
def test_a_map_takes_as_many_items_as_is_said_and_no_more(definition):
    (finding,) = found(definition)
    most = number("more than", finding)
    assert finding.state.lower() == "each"
    assert run(definition, most).status == "Succeeded"
    assert "quota of 700 events" in run(definition, most + 1).cause


@pytest.mark.parametrize("definition", LOOPS.values(), ids=LOOPS)
def test_a_loop_polls_for_as_long_as_is_said(definition):
    (finding,) = found(definition)
    execution = run(definition)
    assert "quota of 700 events" in execution.cause
    assert execution.duration == number("about", finding)


def test_a_loop_through_a_catch_counts_the_retries_before_it():
    poll = task("Poll", Retry=[retry("NotReady", times=2)], Catch=[catch("Pause", "NotReady")])
    definition = machine(PAUSE, poll, OK)
    (finding,) = found(definition)
    execution = run(definition, Poll=fs.Activity(duration=0, error="NotReady"))
    assert execution.duration == pytest.approx(number("about", finding), abs=2)  # the last round's retries


@pytest.mark.parametrize(
    "attributes",
    [{"MaxItems": 77}, {"ItemsPath": "[1, 2, 3]"}, {"ProcessorConfig": {"ExecutionMode": "Standard"}}],
    ids=["few", "fixed", "distributed"],
)
def test_a_map_that_cannot_meet_the_quota_is_left_alone(attributes):
    assert number("more than", *found(MAPS["alone"])) == (700 - 2 - 4) // (2 + 4 + 3) == 77
    assert found(machine(each(task("A"), **attributes))) == []


def test_only_the_map_with_least_room_is_a_warning():
    wide = {**foreach(step("task", "a"), step("task", "b")), "name": "wide"}
    findings = found(stepped(foreach(step("task", "c")), wide))
    assert {finding.state: finding.severity for finding in findings} == {"each": "info", "wide": "warning"}


@pytest.mark.parametrize(("first", "limit", "is_found"), [(0, 40, False), (0, 50, True), (900, 910, False)])
def test_a_counter_helps_only_if_its_rounds_fit(first, limit, is_found):
    start = state("Pass", "Start", OutputConstructor={"n": first})
    poll = task("Poll", OutputConstructor={"n.$": "intAdd($Input.n, 1)"})
    definition = machine(start, PAUSE, poll, choice("Done", "Pause", Ok=f"$Input.n >= {limit}"), OK)
    assert bool(found(definition)) == (run(definition).status == "Failed") == is_found


@pytest.mark.parametrize(
    ("field", "is_found"), [("pendingCount", True), ("accountBalance", True), ("pollCount", False)]
)
def test_only_a_result_named_as_a_count_of_rounds_bounds_a_loop(field, is_found):
    definition = machine(PAUSE, task("Poll"), choice("Done", "Ok", Pause=f"$Input.Body.{field} < 5"), OK)
    assert bool(found(definition)) == is_found


def test_a_step_loop_that_watches_the_event_id_is_left_alone():
    watching = {
        "states.c.inputMappings": mapped(id="$context.step.eventId"),
        "states.c.choices[0].condition": "$.id > 600",
    }
    assert found(fs.loads(step_loop()).vary(watching).definition) == []


def test_a_flow_can_be_too_long_with_no_loop_at_all():
    fitting, too_long = (machine(*(state("Pass", f"P{n}") for n in range(count))) for count in (174, 175))
    assert (found(fitting), run(fitting).status) == ([], "Succeeded")
    assert (number("takes", *found(too_long)), run(too_long).status) == (2 + 175 * 4, "Failed")


def test_the_duration_names_whichever_limit_comes_first():
    flow = fs.load(Path(__file__).parent / "files/long-poll.yaml")
    for timeout, words, code in [
        (86400, "about 55.5 min", "event-quota"),
        (3000, "50 min bounds it", "unbounded-loop"),
    ]:
        findings = {each.code: each for each in fs.check(flow.vary({"flow.Timeout": timeout}))}
        assert words in findings["duration"].message
        assert findings.keys() & {"event-quota", "unbounded-loop"} == {code}
