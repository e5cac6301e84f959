"""Each weakness is found in a weak flow, and not in its mended twin."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from fdl.support import catch, choice, machine, mapped, retry, scope, state, step, stepped, task

import fdlsim as fs
from fdlsim.cli import main

ROOT = Path(__file__).parents[3]
FILES = Path(__file__).parent / "files"
OK = state("Succeed", "Ok")
THROTTLED, TIMED_OUT = "FC.ResourceThrottled", "FnF.TaskTimeout"
TOKEN = "$Context.Current.TaskToken"
CALLBACK = {"TaskMode": "WaitForCustomCallback", "Timeout": 60}
QUEUE = {"resourceArn": "acs:mns:::/queues/q/messages", "pattern": "waitForCallback"}
WITH_TOKEN = mapped(token="$context.task.token", text="$input.text")

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")


def found(definition, code, **options):
    return [each for each in fs.check(fs.loads(definition), **options) if each.code == code]


def one(**attributes):
    return machine(task("A", **attributes), *([OK] if "Catch" in attributes else []))


def one_step(**attributes):
    return stepped(step("task", "a", **attributes), step("pass", "ok"))


def retrying(*errors, **more):
    return one_step(retry=[{"errors": list(errors), **more}])


def options(*conditions):
    branches = [{"Condition": condition, "Next": "Ok"} for condition in conditions]
    return machine(state("Choice", "C", Branches=branches, Default="Ok"), OK)


def step_options(*conditions):
    return stepped(
        step("choice", "c", choices=[{"condition": each, "goto": "p"} for each in conditions]), step("pass", "p")
    )


def around(inner, **attributes):
    return machine(state("Parallel", "P", Branches=[scope(*inner)], **attributes), OK)


def polling(*, counted):
    start = state("Pass", "Start", GlobalConstructor={"n": 0})
    poll = task("Poll", GlobalConstructor={"n.$": "intAdd($Global.n, 1)"})
    done = choice("Done", "Pause", Ok="$Input.Body.done" + (" || $Global.n >= 5" if counted else ""))
    return machine(start, state("Wait", "Pause", Seconds=10), poll, done, OK, Timeout=600)


def step_polling(condition):
    given = mapped(done="$local.done", attempts="$local.attempts", id="$context.step.eventId")
    leave = step(
        "choice", "c", inputMappings=given, choices=[{"condition": condition, "goto": "ok"}], default={"goto": "w"}
    )
    return stepped(step("wait", "w", duration=10), step("task", "poll"), leave, step("pass", "ok"), timeoutSeconds=600)


TWINS = [
    ("near-miss-code", one(Retry=[retry("FC.ResourceThrotled")]), one(Retry=[retry(THROTTLED)])),
    ("near-miss-code", one(Catch=[catch("Ok", "A，B")]), one(Catch=[catch("Ok", "A", "B")])),
    ("near-miss-code", retrying("FC.TaskTimeout"), retrying(TIMED_OUT)),
    ("near-miss-code", retrying("A、B"), retrying("A", "B")),
    (
        "near-miss-code",
        retrying("FnF.Timeout"),
        one_step(resourceArn="acs:fnf:::flow/x", retry=[{"errors": ["FnF.Timeout"]}]),
    ),
    (
        "near-miss-code",
        retrying("fnf.ResourceThrottled"),
        one_step(action="fnf:StartExecution", retry=[{"errors": ["fnf.ResourceThrottled"]}]),
    ),
    ("hidden-option", options("$Input.n > 100", "$Input.n > 1000"), options("$Input.n > 1000", "$Input.n > 100")),
    ("hidden-option", step_options("$.n >= 1", "$.n == 5"), step_options("$.n == 5", "$.n >= 1")),
    ("callback-without-token", one(body="$Input", **CALLBACK), one(body=TOKEN, **CALLBACK)),
    (
        "callback-without-token",
        one(body="$Input.text", InputConstructor={"token.$": TOKEN, "text": "x"}, **CALLBACK),
        one(body="$Input", InputConstructor={"token.$": TOKEN, "text": "x"}, **CALLBACK),
    ),
    ("callback-without-token", one(**CALLBACK), one(Action="HTTP:Request", **CALLBACK)),
    (
        "callback-without-token",
        one_step(pattern="waitForCallback"),
        one_step(pattern="waitForCallback", inputMappings=WITH_TOKEN),
    ),
    (
        "callback-without-token",
        one_step(**QUEUE, inputMappings=WITH_TOKEN, serviceParams={"MessageBody": "$.text"}),
        one_step(**QUEUE, inputMappings=WITH_TOKEN, serviceParams={"MessageBody": "$"}),
    ),
    ("callback-without-timeout", one_step(pattern="sync"), one_step(pattern="sync", timeoutSeconds=9)),
    ("no-timeout", one(), one(Timeout=5)),
    ("no-timeout", one_step(), one_step(timeoutSeconds=5)),
    ("unbounded-loop", polling(counted=False), polling(counted=True)),
    ("unbounded-loop", step_polling("$.done"), step_polling("$.done || $.id > 100")),
    ("unbounded-loop", step_polling("$.done"), step_polling("$.done || $.attempts >= 5")),
    (
        "uuid-in-retry",
        one(body="uuid()", Retry=[retry()]),
        one(body="$Input.id", InputConstructor={"id.$": "uuid()"}, Retry=[retry()]),
    ),
    ("uuid-in-retry", one(body="uuid()", Retry=[retry(TIMED_OUT)]), one(body="uuid()", Retry=[retry(THROTTLED)])),
    (
        "uuid-in-retry",
        around([task("A", "$Input.id", InputConstructor={"id.$": "uuid()"})], Retry=[retry()]),
        around([task("A", "$Input.id")], InputConstructor={"id.$": "uuid()"}, Retry=[retry()]),
    ),
    (
        "nested-retries",
        around([task("A", Retry=[retry("X")])], Retry=[retry()]),
        around([task("A", Retry=[retry("X")])], Retry=[retry("Y")]),
    ),
    (
        "nested-retries",
        around([task("A", Retry=[retry()])], Retry=[retry("X")]),
        around([task("A", Retry=[retry()], Catch=[catch("In")]), state("Succeed", "In")], Retry=[retry("X")]),
    ),
    ("retry-without-backoff", one(Retry=[retry(times=5)]), one(Retry=[retry(times=5, BackoffRate=2)])),
    ("retry-without-backoff", one(Retry=[retry("NotReady", interval=0)]), one(Retry=[retry("NotReady", times=9)])),
    ("retry-without-backoff", retrying(THROTTLED, multiplier=1), retrying(THROTTLED)),
    ("retry-without-backoff", retrying(THROTTLED, maxIntervalSeconds=1), retrying(THROTTLED, maxIntervalSeconds=9)),
    ("futile-retry", one(Retry=[retry("FC.AccessDenied")]), one(Retry=[retry("FC.AccessDenied", times=0), retry()])),
    ("futile-retry", retrying("FC.FunctionNotFound", THROTTLED), retrying(THROTTLED)),
    (
        "futile-retry",
        one(Retry=[retry()], Catch=[catch("Ok", "Declined")]),
        one(Retry=[retry("Declined", times=0), retry()], Catch=[catch("Ok", "Declined")]),
    ),
    ("no-throttle-retry", one(Retry=[retry(TIMED_OUT)]), one(Retry=[retry(THROTTLED)])),
    ("no-throttle-retry", one(Catch=[catch("Ok")]), one(Catch=[catch("Ok", THROTTLED)])),
    ("no-throttle-retry", around([task("A")]), around([task("A")], Retry=[retry()])),
    ("no-throttle-retry", one_step(), retrying("FC.ResourceExhausted")),
    ("no-throttle-retry", one_step(), one_step(serviceParams={"InvocationType": "Async"})),
    (
        "unhandled-errors",
        one(Catch=[catch("Ok", "X")]),
        machine(task("A", Catch=[catch("Tell")], End=True), task("Tell")),
    ),
    ("unhandled-errors", around([task("A")]), around([task("A")], Catch=[catch("Ok")])),
    ("unhandled-errors", one_step(), one_step(catch=[{"errors": ["FnF.ALL"], "goto": "ok"}])),
]


@pytest.mark.parametrize(("code", "weak", "mended"), TWINS, ids=[code for code, _, _ in TWINS])
def test_a_weakness_is_found_once_and_not_in_its_mended_twin(code, weak, mended):
    (finding,) = found(weak, code)
    assert finding.state in fs.loads(weak).states
    for sentence in (finding.message, finding.fix):
        assert re.fullmatch(r"(?:(?![.?] ).)+[.?]", sentence)
    assert found(mended, code) == []


def test_every_code_has_an_entry_in_the_docs():
    sources = "".join(file.read_text("utf-8") for file in (ROOT / "fdlsim/checks").glob("*.py"))
    codes = set(re.findall(r'Finding\(\s*[^"]*"([a-z-]+)"', sources)) | {code for code, _, _ in TWINS}
    entries = re.findall(r"^### (.*)", (ROOT / "docs/reference/findings.md").read_text("utf-8"), re.MULTILINE)
    assert codes - {"warning"} <= set(entries)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Fc.ResourceThrottled", THROTTLED),
        ("FC:ResourceThrottled", THROTTLED),
        ("FC.ResourceThrottling", THROTTLED),
        ("FCResourceThrottled", THROTTLED),
        ("FC．ResourceThrottled", THROTTLED),
        ("FC.ResourceThrottled ", THROTTLED),
        ("FnF.TaskTimedOut", TIMED_OUT),
        ("FnF.Timeout", TIMED_OUT),
        ("ALL", "FnF.ALL"),
    ],
)
def test_a_near_miss_names_the_real_code(written, meant):
    (finding,) = found(one(Retry=[retry(written)]), "near-miss-code")
    assert f"did you mean {meant!r}?" in finding.message


@pytest.mark.parametrize(
    "code",
    [
        "Timeout",
        "InvalidArgument",
        "Shop.ResourceThrottled",
        "FCMUnknown",
        "FC.ServerError",
        "FC.ResourceNotFound",
        "FC.FunctionNotStarted",
        "库存不足",
    ],
)
def test_other_codes_are_no_near_misses(code):
    assert found(one(Retry=[retry(code)]), "near-miss-code") == []


def test_a_code_in_the_wrong_case_is_reported_once():
    findings = fs.check(fs.loads(one(Retry=[retry("fnf.all")])))
    assert [each.code for each in findings if "fnf.all" in each.message] == ["near-miss-code"]


@pytest.mark.parametrize(
    ("conditions", "is_hidden"),
    [
        (["$Input.a", "$Input.a"], True),
        (["$Input.a", "$Input.b && $Input.a"], True),
        (["$Input.a && $Input.b", "$Input.a"], False),
        (["$Input.a", "$Input.a || $Input.b"], False),
        (["$Input.a", "$Input.b", "$Input.a || $Input.b"], True),
        (["true", "$Input.a"], True),
        (["$Input.n >= 5", "$Input.n > 5"], True),
        (["$Input.n > 5", "$Input.n >= 5"], False),
        (["5 < $Input.n", "$Input.n == 6"], True),
        (["$Input.n > 5", "$Input.m > 6"], False),
        (["$Input.n > 5", "$Input.n < 9"], False),
        (["$Input.n > 0 && $Input.n < 9", "$Input.n > 1 && $Input.n < 8"], True),
        (["$Input.n == 1", "$Input.n == true"], False),
        (['$Input.s in ["a", "b"]', '$Input.s == "b"'], True),
        (['$Input.s != "a"', '$Input.s == "b"'], True),
        (['$Input.s != "a"', '$Input.s == "a"'], False),
        (["randomInt(0, 9) < 5", "randomInt(0, 9) < 5"], False),
    ],
)
def test_an_option_is_hidden_only_if_earlier_ones_always_hold_with_it(conditions, is_hidden):
    assert len(found(options(*conditions), "hidden-option")) == is_hidden


def test_nested_retries_are_the_attempts_of_a_run():
    inner = state("Parallel", "In", Branches=[scope(task("A", Retry=[retry(times=3)]))], Retry=[retry("X", times=1)])
    definition = around([inner], Retry=[retry(times=2)])
    (finding,) = found(definition, "nested-retries")
    assert (finding.state, "24 times (4 x 2 x 3)" in finding.message) == ("P", True)
    assert len(fs.run(fs.Scenario(fs.loads(definition), activities={"A": fs.Activity(error="X")})).attempts) == 24


@pytest.mark.parametrize(
    ("attributes", "severities"),
    [
        ({"timeoutSeconds": 10}, []),
        ({"timeoutSeconds": 12}, ["info"]),  # room for a cold start
        ({"timeoutSeconds": 12, "retry": [{"errors": [TIMED_OUT]}]}, ["warning"]),
        ({"timeoutSeconds": 12, "retry": [{"errors": [TIMED_OUT, "FC.Unknown"]}]}, ["info"]),
        ({"timeoutSeconds": 20}, ["warning"]),
        ({"timeoutSeconds": 43, "pattern": "sync"}, []),  # four runs of 10 s, and 0.5 + 1 + 2 s between them
        ({"timeoutSeconds": 44, "pattern": "sync"}, ["info"]),
        ({"timeoutSeconds": 99, "pattern": "waitForCallback"}, []),
        ({"timeoutSeconds": 99, "serviceParams": {"InvocationType": "Async"}}, []),
    ],
)
def test_a_task_timeout_is_weighed_against_its_functions(attributes, severities):
    findings = found(one_step(**attributes), "function-timeout-first", function_timeouts={"f": 10})
    assert [each.severity for each in findings] == severities


def test_given_function_timeouts_replace_the_templates():
    flow = fs.load(FILES / "function-limit.s.yaml")
    assert "function-timeout-first" not in [each.code for each in fs.check(flow, function_timeouts={"charge": 60})]


def test_many_tasks_make_one_finding():
    definition = machine(*(task(f"T{n}") for n in range(9)))
    for code in ("no-timeout", "no-throttle-retry", "unhandled-errors"):
        (finding,) = found(definition, code)
        assert "states 'T0', 'T1', 'T2', 'T3' and 5 more" in finding.message


def test_a_task_with_no_rule_is_a_warning_only_where_others_catch():
    assert found(machine(task("A"), task("B")), "unhandled-errors")[0].severity == "info"
    (finding,) = found(machine(task("A", Catch=[catch("Ok")]), task("B"), OK), "unhandled-errors")
    assert (finding.severity, finding.state) == ("warning", "B")


@pytest.mark.parametrize(
    ("file", "code", "lines", "words"),
    [
        (
            "full-width-comma.yaml",
            "near-miss-code",
            [12],
            "full-width comma: did you mean 'Busy' and 'FnF.TaskTimeout'?",
        ),
        ("near-miss-codes.yaml", "near-miss-code", [12] * 3, "did you mean 'FC.ResourceThrottled'?"),
        ("no-token.yaml", "callback-without-token", [6], "error"),
        ("function-limit.s.yaml", "function-timeout-first", [21], "after 3 s"),
        ("function-limit.yml", "function-timeout-first", [20], "after 30 s"),
        ("long-poll.yaml", "event-quota", [13], "about 55.5 min"),
        ("big-map.yaml", "event-quota", [6], "more than 554 items"),
    ],
)
def test_the_command_reports_a_weak_file(file, code, lines, words):
    findings = [each for each in fs.check(fs.load(FILES / file)) if each.code == code]
    assert [each.line for each in findings if each.severity != "info"] == lines
    result = CliRunner().invoke(main, ["check", "--strict", str(FILES / file)])
    assert (result.exit_code, words in result.output) == (1, True)
