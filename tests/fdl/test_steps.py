from datetime import UTC, datetime

import pytest
from fdl.support import Frame, mapped, refusal, step, stepped

from fdlsim.common.errors import EvaluationError
from fdlsim.fdl.loading import loads

DATA = {"a-b": 1, "s": "true", "xs": [{"p": [1, 2]}, {"p": [3]}, {}], "yes": True}


def compiled(written):
    return loads(stepped(written)).states[written["name"]]


@pytest.mark.parametrize(
    ("source", "value", "guesses"),
    [
        ("$input.a-b", 1, 0),
        ("$input.xs[1].p[0]", 3, 0),
        ("$input.xs[*].p", [[1, 2], [3]], 1),
        ("$input.xs[*].p[*]", [1, 2, 3], 1),
        ("$input.no.such[3]", None, 1),
        ("$input.s[0]", None, 1),
        ("$local", {"l": 1}, 0),
        ("$.s", "true", 0),
        ("$context.step.eventId", 7, 0),
        ("$context.step.IterationIndex", 2, 0),
        ("$context.flow.name", "f", 0),
        ({"k": "$input.s"}, {"k": "$input.s"}, 0),
        ("$5", "$5", 0),
        (None, None, 0),
    ],
)
def test_mappings(source, value, guesses):
    frame = Frame(scope_input=DATA, incoming={"l": 1}, index=2)
    assert compiled(step("pass", "p", inputMappings=mapped(x=source))).shape_input.evaluate(frame) == {"x": value}
    assert len(frame.guesses) == guesses


@pytest.mark.parametrize(
    ("condition", "value", "guesses"),
    [
        ('$.absent == "x"', False, 0),
        ('$.absent != "x"', True, 1),
        ("$.absent >= 4000", False, 1),
        ("$.absent", False, 1),
        ("$.s", False, 1),
        ("$.s == true", False, 1),
        ("$.s > 1", False, 1),
        ('$.yes&&($.a-b==-1||$.s=="true")', True, 0),
        ('!$.yes || 3 in $.xs[1].p && "s" in $', True, 0),
    ],
)
def test_conditions_never_fail(condition, value, guesses):
    frame = Frame(DATA)
    assert (
        compiled(step("choice", "c", choices=[{"condition": condition}])).options[0].condition.evaluate(frame) is value
    )
    assert len(frame.guesses) == guesses


def test_control_follows_the_list_unless_it_ends_or_jumps():
    options = [{"condition": "$.a", "goto": "first"}, {"condition": "$.b"}]
    flow = loads(
        stepped(
            step("pass", "first"),
            step("choice", "open", choices=options),
            step("choice", "closed", choices=options, end=True),
            step("succeed", "done"),
            step("fail", "never"),
        )
    )
    assert [option.next for option in flow.states["open"].options] == ["first", "closed", "closed"]
    assert [option.next for option in flow.states["closed"].options] == ["first", None, None]
    assert [flow.states[name].next for name in ("first", "done")] == ["open", None]


def test_each_attempt_sends_its_own_token():
    mappings = mapped(token="$context.task.token")
    for arn, parameters in [("acs:fc:::x", None), ("acs:mns:::/topics/t/messages", {"MessageBody": "$"})]:
        written = step("task", "t", resourceArn=arn, inputMappings=mappings, serviceParams=parameters)
        request, stale = compiled(written).request, {"token": "first"}
        assert request.payload(request.parameters.evaluate(Frame(stale, token="second")), stale) == {"token": "second"}


@pytest.mark.parametrize(
    ("attributes", "service", "payload"),
    [
        ({"resourceArn": "!Ref s/f", "serviceParams": {"InvocationType": "Async"}}, "FC", {"a": 1}),
        ({"resourceArn": {"Fn::GetAtt": ["f", "ARN"]}}, "FC", {"a": 1}),
        ({"resourceArn": "acs:fnf:::flow/kid"}, "FNF", {"a": 1}),
        ({"resourceArn": "acs:fnf:::flow/kid", "serviceParams": {"Input": "$.a"}}, "FNF", 1),
        ({"action": "ocr:Read", "serviceParams": {"Url": "$.a", "Side": "face"}}, "OCR", {"Url": 1, "Side": "face"}),
    ],
)
def test_what_a_task_sends(attributes, service, payload):
    request = compiled(step("task", "t", **attributes)).request
    assert (request.service, request.payload(request.parameters.evaluate(Frame({"a": 1})), {"a": 1})) == (
        service,
        payload,
    )


def test_a_result_that_is_no_object_needs_output_mappings():
    with pytest.raises(EvaluationError) as raised:
        compiled(step("task", "t")).shape_output.evaluate(Frame(output=[1]))
    assert raised.value.code == "FnF.InvalidLocal"
    shaped = compiled(step("task", "t", outputMappings=mapped(x="$local[0]"))).shape_output
    assert shaped.evaluate(Frame(output=[1])) == {"x": 1}


def test_a_timestamp_is_waited_for_up_to_two_days():
    seconds = compiled(step("wait", "w", timestamp="2030-01-03T08:00:00+08:00")).seconds
    due = datetime(2030, 1, 3, tzinfo=UTC).timestamp()
    assert [seconds.evaluate(Frame(posix_time=due + lead)) for lead in (-172800, 5)] == [172800, 0]
    with pytest.raises(EvaluationError) as raised:
        seconds.evaluate(Frame(posix_time=due - 172801))
    assert raised.value.code == "FnF.RuntimeError"


def test_foreach_adds_the_item_and_its_index_to_the_input():
    each = compiled(step("foreach", "e", iterationMapping={"collection": "$.xs", "item": "x", "index": "i"}, steps=[]))
    assert each.arrange(Frame({"x": 0, "k": 1}), ["a", "b"]) == [{"x": "a", "k": 1, "i": 0}, {"x": "b", "k": 1, "i": 1}]
    assert each.concurrency == 100


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([step("task", "t", Timeout=3)], "Write timeoutSeconds here"),
        ([step("task", "t", patern="sync")], "Did you mean 'pattern'?"),
        ([step("task", "t", action="a:b", resourceArn="x")], "exactly one of resourceArn and action"),
        ([step("task", "t", catch=[{"errors": ["x"], "goto": "t", "steps": []}])], "'steps'"),
        ([step("parallel", "p", branches=[{"steps": []}], retry=[])], "child flow"),
        ([step("parallel", "p", branches=[{"steps": []}] * 101)], "1 to 100"),
        ([step("pass", "p", inputMappings=[{}, {}])], "no target"),
        ([step("loop", "l")], "choice and goto"),
        ([step("wait", "w", duration=172801)], "0 to 172800"),
        ([step("wait", "w", timestamp="2030-01-01")], "a time such as"),
        ([step("pass", "p", inputMappings=mapped(x="$input..a"))], "a path is made of"),
        ([step("pass", "p", inputMappings=mapped(x="$context.task.tokn"))], "Did you mean 'token'?"),
        ([step("choice", "c", choices=[{"condition": "$input.a == 1"}])], "no variable $input"),
        ([step("pass", "p"), step("pass", "p")], "its sibling"),
    ],
)
def test_refusals(steps, message):
    assert message in refusal(stepped(*steps))


def test_a_name_may_repeat_in_another_list_and_settings_reach_both():
    flow = loads(stepped(step("parallel", "p", branches=[{"steps": [step("task", "t")]}] * 2)))
    assert "apply to both" in flow.warnings[0].message
    assert len(flow.resolve("states.t.timeoutSeconds")) == 2
