import math

import pytest
from fdl.support import catch, choice, machine, mapped, retry, scope, state, step, stepped, task

from fdlsim.checks.durations import duration_bounds
from fdlsim.checks.findings import check
from fdlsim.checks.tracing import Tracer
from fdlsim.fdl.loading import loads

OK = state("Succeed", "Ok")
GIVES = state("Pass", "Gives", OutputConstructor={"total": 1, "user.$": "$Input.user"})
TOKEN = "$Context.Current.TaskToken"
GIVE_UP = {"condition": "true", "steps": [step("fail", "f")], "goto": "c"}
# These flows are as short as can be. tests/reviews/static has the checks that most of them would therefore fail.
OF_ANY_BARE_TASK = (
    "duration",
    "no-timeout",
    "no-throttle-retry",
    "unhandled-errors",
    "retry-without-backoff",
    "event-quota",
)


def reader(expression):
    return state("Pass", "Reads", InputConstructor={"x.$": expression})


def found(definition):
    return [(f.code, f.severity) for f in check(loads(definition)) if f.code not in OF_ANY_BARE_TASK]


@pytest.mark.parametrize(
    ("definition", "findings"),
    [
        (machine(OK, task("Lost")), [("unreachable", "warning")]),
        (stepped(step("succeed", "s"), step("pass", "p")), [("unreachable", "warning")]),
        (machine(choice("C", "Ok", A="$Input.a"), task("A"), task("B", Next="A"), OK), [("endless-loop", "error")]),
        (machine(task("A", Next="A", Catch=[catch("Ok")]), OK), []),
        (stepped(step("choice", "c", choices=[GIVE_UP], default={"goto": "c"})), [("never-succeeds", "warning")]),
        (machine(task("A", Retry=[retry(), retry("X")])), [("hidden-rule", "warning")]),
        (machine(task("A", Catch=[catch("Ok", "X", "Y"), catch("Ok", "Y")]), OK), [("hidden-rule", "warning")]),
        (machine(task("A", Retry=[retry("X"), retry()])), []),
        (machine(GIVES, reader("$Input.totl")), [("missing-field", "error")]),
        (machine(GIVES, reader("$Input.user.anything")), []),
        (machine(choice("C", "Reads", Gives="$Input.a"), GIVES, reader("$Input.other")), []),
        (machine(reader("$Global.g")), [("missing-field", "error")]),
        (machine(reader("$Global.g"), state("Pass", "Later", GlobalConstructor={"g": 1})), []),
        (
            machine(state("Parallel", "P", Branches=[scope(GIVES)]), reader("$Input.Branch1")),
            [("missing-field", "error")],
        ),
        (machine(task("A"), reader("$Input.price")), [("missing-field", "warning")]),
        (machine(task("A"), reader("$Input.Body.price")), []),
        (stepped(step("pass", "p", inputMappings=mapped(x="$local.x"))), [("missing-field", "warning")]),
        (
            machine(task("A", Retry=[retry(interval=2, BackoffRate=2)]), Timeout=13),
            [("retries-exceed-timeout", "warning")],
        ),
        (machine(task("A", Retry=[retry(interval=2, BackoffRate=2)]), Timeout=14), []),
        (machine(task("A", Timeout=5, Retry=[retry()]), Timeout=22), [("retries-exceed-timeout", "warning")]),
        (machine(task("A", Timeout=5, Retry=[retry()]), Timeout=23), []),
        (machine(task("A", Timeout=9), Timeout=8), [("timeout-never-fires", "warning")]),
        (machine(task("A", TOKEN, TaskMode="WaitForCustomCallback")), [("callback-without-timeout", "warning")]),
        (machine(task("A", TOKEN, TaskMode="WaitForCustomCallback", Timeout_="$Input.t")), []),
        (machine(task("A", Parameters=None)), [("missing-parameter", "warning")]),
        (machine(task("A", Colour=1)), [("definition", "warning")]),
        (machine(state("Wait", "W", Seconds=9), Timeout=8), [("always-times-out", "error")]),
        (machine(state("Fail", "F", Detail="d")), [("never-succeeds", "warning")]),
    ],
)
def test_findings(definition, findings):
    assert found(definition) == findings


def test_a_finding_reads_as_a_compiler_message():
    text = "version: v1\ntype: flow\nsteps:\n- {type: succeed, name: s}\n- {type: pass, name: p}"
    assert str(check(loads(text))[-1]) == (
        "<text>:5:3: warning: nothing that can run leads to step 'p'. Lead to it, or remove it. [unreachable]"
    )
    assert "did you mean 'total'?" in check(loads(machine(GIVES, reader("$Input.totl"))))[-1].message


def test_duration_bounds():
    charge = task("Charge", Timeout=5, Retry=[retry(times=2, BackoffRate=2)])
    both = state("Parallel", "P", Branches=[scope(charge), scope(state("Wait", "W", Seconds=4))])
    each = state("Map", "M", ItemsPath="[1, 2, 3]", MaxConcurrency=2, Processor=scope(task("Work", Timeout=10)))
    flow = loads(machine(both, choice("C", "Ok", M="$Input.a"), each, OK))
    assert duration_bounds(flow) == (4, (3 * 5 + 1 + 2) + 2 * 10)
    for setting in ({"states.M.ItemsPath": "$Input.xs"}, {"states.Work.Timeout": None}, {"states.M.Next": "C"}):
        assert duration_bounds(flow.vary(setting)) == (4, math.inf)


def test_a_trace_past_its_budget_is_cut_short_and_blames_nothing():
    flow = loads(machine(GIVES, *(state("Pass", f"P{n}") for n in range(60)), reader("$Input.totl")))
    reads = flow.states["Reads"]
    whole, cut = (Tracer(flow, budget).trace(reads.shape_input.tree, reads, ("x",)) for budget in (1000, 0))
    assert (whole.never_given, whole.is_cut_short) == (True, False)
    assert (cut.never_given, cut.is_cut_short) == (False, True)
