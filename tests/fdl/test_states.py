import math

import pytest
from fdl.support import Frame, catch, choice, machine, refusal, retry, scope, state, task

from fdlsim.common.errors import EvaluationError
from fdlsim.fdl.loading import loads

BODY = scope(state("Pass", "Inner"))
DISTRIBUTED = {"ProcessorConfig": {"ExecutionMode": "Express"}}


def compiled(written, *more):
    return loads(machine(written, *more)).states[written["Name"]]


def a_map(**attributes):
    return state("Map", "M", **{"ItemsPath": "$Input.xs", "Processor": BODY, **attributes})


def test_every_problem_is_reported_at_its_place():
    text = """\
Type: StateMachine
SpecVersion: v1
Name: order
StartAt: Charge
States:
  - Type: Task
    Name: Charge
    Action: FC:InvokeFunction
    Timeout: -1
    Next: Shipp
  - Type: pass
    Name: Ship
"""
    assert refusal(text).splitlines() == [
        "<text>:9:14: state 'Charge' has Timeout: -1, but it must be a number from 0 to 604800.",
        "<text>:10:11: state 'Charge' has Next: 'Shipp', but its scope has no such state. Did you mean 'Ship'?",
        "<text>:11:11: state 'Ship' has Type: 'pass', but it must be one of Task, Pass, Wait, Choice, Parallel, Map, "
        "Succeed, Fail. Did you mean 'Pass'?",
    ]


def test_step_functions_habits_get_the_fdl_spelling():
    states = {
        "A": {"Type": "Task", "Resource": "x", "TimeoutSeconds": 3, "ResultPath": "$.r", "Next": "B"},
        "B": {"Type": "Choice", "Choices": []},
        "C": {"Type": "Map", "ItemProcessor": {}, "Retry": [{"ErrorEquals": ["x"]}, {"Errors": ["States.ALL"]}]},
        "D": {"Type": "Fail", "Error": "e", "Cause": "c"},
    }
    message = refusal({"StartAt": "A", "States": states})
    for spelling in ("Action", "Timeout", "Branches", "Processor", "Errors", "FnF.ALL", "Code", "Detail"):
        assert f"Write {spelling}" in message
    assert "FDL takes a list" in message
    assert "jsonMerge" in message


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (state("Pass", "A", End=False), "neither Next nor End"),
        (state("Pass", "A", End="true"), "true or false"),
        (state("Succeed", "A", Next="A"), "Remove Next"),
        (state("Wait", "A", Seconds=0), "from 1 to 300"),
        (state("Wait", "A", Seconds="$Input.s"), "write Seconds.$"),
        (state("Wait", "A", Seconds=1, Seconds_="$Input.s"), "both Seconds and Seconds.$"),
        (state("Wait", "A", UntilDateTime="x"), "only Seconds"),
        (state("Pass", "A", InputConstructor={"k": 1, "k.$": "1"}), "both k and k.$"),
        (state("Pass", "A", InputConstructor={"k.$": "$Output"}), "only in OutputConstructor"),
        (state("Pass", "A", GlobalConstructor={"名" * 43: 1}), "at most 128 bytes"),
        (state("Parallel", "A", Branches=[scope(state("Pass", "B", Next="A"))]), "another scope"),
        (task("A", Action="invoke"), "Service:Operation"),
        (task("A", Action="HTTP:Request", TaskMode="WaitForSystemCallback"), "supports only"),
        (task("A", Timeout="${t}"), "variables="),
        (task("A", Retry=retry()), "must be a list"),
        (task("A", Retry=[retry(times=1.5)]), "whole number"),
        (task("A", Retry=[retry(times=None)]), "no MaxAttempts"),
        (task("A", OnErrors=[]), "Retry and Catch"),
        (a_map(ItemsPath=None), "ItemsPath or ItemReader"),
        (a_map(Processor=scope(state("Wait", "W", Seconds=21)), **DISTRIBUTED), "1 to 20 in Express"),
    ],
)
def test_refusals(written, message):
    assert message in refusal(machine(written))


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (task("A", Timout=3), "is ignored. Did you mean 'Timeout'?"),
        (task("A", Retry=[retry(times="3")]), "without quotes"),
        (task("A", Timeout=2.5), "whole seconds"),
        (task("A", Retry=[retry(Description=None)]), "no Description"),
        (task("A", Retry=[retry("FC.*")]), "wildcard"),
        (task("A", Retry=[retry("FNF.ALL")]), "case-sensitive"),
        (state("Fail", "A"), "no Detail"),
        (a_map(MaxConcuccency=2), "misprint"),
        (a_map(MaxConcurrency=41), "at most 40"),
        (a_map(ItemConstructor={}), "only for a distributed Map"),
    ],
)
def test_doubts(written, message):
    (warning,) = loads(machine(written)).warnings
    assert message in warning.message


def test_express_mode_has_tighter_rules():
    assert "only RequestComplete" in refusal(machine(task("A", TaskMode="WaitForCustomCallback")), mode="Express")
    flow = loads(machine(task("A"), Timeout=900), mode="Express")
    assert (flow.timeout, flow.declared_timeout, flow.with_mode("Standard").timeout) == (300, 900, 900)


def test_retry_delays_are_constant_unless_a_rate_is_given():
    plain, growing = compiled(task("A", Retry=[retry(interval=2), retry(BackoffRate=3, MaxBackoffSeconds=5)])).retry
    assert [plain.delay_before(n) for n in (1, 2, 3)] == [2, 2, 2]
    assert [growing.delay_before(n) for n in (1, 2, 3, 9999)] == [1, 3, 5, 5]


def test_timeouts_and_waits_are_checked_when_computed():
    assert compiled(task("A", Timeout="30")).request.timeout.evaluate(None) == 30
    timeout = compiled(task("A", Timeout_="$Input.t")).request.timeout
    assert [timeout.evaluate(Frame({"t": t})) for t in (0, 5, "7")] == [math.inf, 5, 7]
    seconds = compiled(state("Wait", "W", Seconds_="$Input.t")).seconds
    for bad in (0, 301, True, None):
        with pytest.raises(EvaluationError, match="from 1 to 300"):
            seconds.evaluate(Frame({"t": bad}))


def test_a_condition_must_give_a_boolean():
    first, default = compiled(choice("C", "E", E="$Input.n"), state("Succeed", "E")).options
    assert default.condition is None
    with pytest.raises(EvaluationError, match="true or false"):
        first.condition.evaluate(Frame({"n": 1}))


def test_a_catch_without_a_constructor_hands_on_the_input_as_a_guess():
    frame = Frame({"a": 1})
    assert compiled(task("A", Catch=[catch("A")])).catch[0].shape_output.evaluate(frame) == {"a": 1}
    assert len(frame.guesses) == 1


@pytest.mark.parametrize(
    ("action", "mode", "payload", "result"),
    [
        ("FC:InvokeFunction", None, "b", {"Body": {"r": 1}}),
        ("fc:invokefunction", "WaitForSystemCallback", "b", {"Body": {"r": 1}}),
        ("FC:InvokeFunction", "WaitForCustomCallback", "b", {"r": 1}),
        ("HTTP:Request", None, "b", {"Header": {}, "Code": 200, "Body": '{"r":1}'}),
        ("FNF:StartExecution", "WaitForSystemCallback", "i", {"r": 1}),
        ("MNS:SendMessage", None, "m", {"r": 1}),
        ("ECS:DescribeInstances", None, {"body": "b", "input": "i", "message": "m"}, {"r": 1}),
    ],
)
def test_integrations(action, mode, payload, result):
    request = compiled(task("A", Action=action, TaskMode=mode)).request
    assert request.payload({"body": "b", "input": "i", "message": "m"}, {"state": "input"}) == payload
    assert request.wrap({"r": 1}) == result


def test_a_function_with_no_body_gets_an_empty_event_and_a_started_flow_gives_a_receipt():
    assert compiled(task("A")).request.payload({}, {"state": "input"}) == {}
    start = task(
        "A", Action="FNF:StartExecution", Parameters={"resourceArn": "acs:fnf:::flow/kid", "executionName": "x"}
    )
    assert compiled(start).request.wrap({}) == {"FlowName": "kid", "ExecutionName": "x", "RequestID": "simulated"}


def test_concurrency_is_clamped_only_inline():
    assert [compiled(a_map(MaxConcurrency=n)).concurrency for n in (None, 0, 8, 99)] == [40, 40, 8, 40]
    assert [compiled(a_map(MaxConcurrency=n, **DISTRIBUTED)).concurrency for n in (0, 500)] == [None, 500]


def test_items_are_cut_then_rebuilt_then_batched():
    batcher = {"MaxItemsPerBatch": 2, "BatchInput": {"job.$": "$Input.job"}}
    arrange = compiled(a_map(MaxItems=3, ItemConstructor={"n.$": "$Item"}, ItemBatcher=batcher, **DISTRIBUTED)).arrange
    assert arrange(Frame({"job": "j"}), [1, 2, 3, 4]) == [
        {"Items": [{"n": 1}, {"n": 2}], "BatchInput": {"job": "j"}},
        {"Items": [{"n": 3}], "BatchInput": {"job": "j"}},
    ]


def test_a_batch_is_filled_to_its_last_byte():
    size = len('{"Items":[11,22]}')
    for limit, batches in [(size, [[11, 22], [33]]), (size - 1, [[11], [22], [33]])]:
        arrange = compiled(a_map(ItemBatcher={"MaxInputBytesPerBatch": limit}, **DISTRIBUTED)).arrange
        assert [batch["Items"] for batch in arrange(Frame(), [11, 22, 33])] == batches
    with pytest.raises(EvaluationError, match="one item alone"):
        arrange(Frame(), ["far too long"])


def test_each_item_draws_its_own_uuid():
    first, second = compiled(a_map(ItemConstructor={"id.$": "uuid()"}, **DISTRIBUTED)).arrange(Frame(), [1, 1])
    assert first != second


def test_items_that_are_not_objects_are_a_guess_and_a_non_array_is_an_error():
    arrange, frame = compiled(a_map()).arrange, Frame()
    assert (arrange(frame, [{}]), frame.guesses) == ([{}], [])
    assert (arrange(frame, [1, 2]), len(frame.guesses)) == ([1, 2], 1)
    with pytest.raises(EvaluationError, match="must be an array"):
        arrange(frame, {"a": 1})
