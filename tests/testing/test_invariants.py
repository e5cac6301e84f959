import pytest
from fdl.support import choice, machine, mapped, retry, scope, state, step, stepped, task
from testing.bugs import FAILED, OK, caught, scenario

import fdlsim as fs
from fdlsim.testing import (
    Fails,
    TimesOut,
    always_ends,
    at_most_once,
    before,
    compensated,
    ends_within,
    no_expression_error,
    no_unhandled_error,
    reproduce,
)

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")

BROKEN = {"InputConstructor": {"x.$": "$Input.a.b"}}
STEP_LOOP = stepped(step("choice", "c", choices=[{"condition": "false", "goto": "c"}], default={"goto": "c"}))


def holds(invariant, execution):
    try:
        invariant(execution)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize(
    ("flow", "verdicts"),
    [
        (machine(task("A")), (True, True, True)),
        (machine(FAILED), (True, True, True)),
        (machine(state("Parallel", "P", Branches=[scope(FAILED)])), (True, True, True)),
        (machine(task("Bad")), (True, False, True)),
        (machine(state("Wait", "W", Seconds=9), Timeout=8), (False, True, True)),
        (machine(choice("C", "C", Ok="false"), OK), (False, False, True)),
        (STEP_LOOP, (False, False, True)),
        (machine(task("A", **BROKEN)), (True, False, False)),
        (machine(task("A", **BROKEN, Catch=caught("Ok")), OK), (True, True, False)),
        (stepped(step("wait", "w", duration="$.x", inputMappings=mapped(x="no"))), (True, False, False)),
    ],
)
def test_the_general_invariants(flow, verdicts):
    execution = reproduce(scenario(flow, **{"Bad": {"error": "X"}} if "Bad" in str(flow) else {}))
    assert tuple(holds(each, execution) for each in (always_ends, no_unhandled_error, no_expression_error)) == verdicts


def test_ending_exactly_at_the_limit_is_in_time():
    execution = reproduce(scenario(machine(task("A"), task("B"))))
    assert (holds(ends_within(2), execution), holds(ends_within(1.99), execution)) == (True, False)


def each_item(*states, **attributes):
    return state("Map", "M", ItemsPath="$Input.xs", Processor=scope(*states), **attributes)


def test_at_most_once_counts_for_each_item_or_key():
    subject = scenario(machine(each_item(task("A", "$Input", Retry=[retry()]))), {"xs": [{"id": 1}, {"id": 1}]})
    plain, twice = reproduce(subject), reproduce(subject, Fails("A", "X", took_effect=True, item=[1]))
    assert holds(at_most_once("A"), plain)
    assert not holds(at_most_once("A", key="id"), plain)
    assert holds(at_most_once("A", idempotency_key="id"), twice)
    assert not holds(at_most_once("A", idempotency_key=lambda call: None), twice)
    with pytest.raises(AssertionError, match=r"'A' took effect 2 times for item \[1\]"):
        at_most_once("A")(twice)


def test_the_undoing_must_land_after_the_work():
    subject = scenario(machine(task("Do", Timeout=5, Catch=caught("Undo"), Next="Ok"), task("Undo"), FAILED, OK))
    undone = compensated("Do", "Undo")
    # Undo lands at 6 s.
    assert holds(undone, reproduce(subject))
    assert holds(undone, reproduce(subject, TimesOut("Do"), Fails("Undo", "X")))
    assert holds(undone, reproduce(subject, TimesOut("Do", took_effect=True, late=0.5)))
    assert not holds(undone, reproduce(subject, TimesOut("Do", took_effect=True, late=1.5)))
    assert not holds(undone, reproduce(subject, TimesOut("Do", took_effect=True), Fails("Undo", "X")))


def test_good_names_the_ends_at_which_the_work_may_stand():
    flow = machine(task("Do", Catch=caught("Sorry"), Next="Ok"), task("Undo"), state("Succeed", "Sorry"), OK)
    execution = reproduce(scenario(flow), Fails("Do", "X", took_effect=True))
    assert holds(compensated("Do", "Undo"), execution)
    assert not holds(compensated("Do", "Undo", good="Ok"), execution)


def test_one_items_undoing_does_not_cover_another():
    steps = task("Do", Catch=caught("Undo"), End=True), task("Undo")
    subject = scenario(machine(each_item(*steps), FAILED), {"xs": [{}, {}]})
    with pytest.raises(AssertionError, match=r"for item \[0\] at 1 s, but 'Undo' never did"):
        compensated("Do", "Undo")(reproduce(subject, Fails("Do", "X", took_effect=True, item=[1])))


def test_before_orders_effects_of_one_instant():
    execution = fs.run(fs.loads(machine(task("A"), task("B"))), activities={"*": {}})
    assert (holds(before("A", "B"), execution), holds(before("B", "A"), execution)) == (True, False)


@pytest.mark.parametrize(
    "invariant", [at_most_once("Z"), compensated("A", "Z"), compensated("A", "A", good="Z"), before("Z", "A")]
)
def test_a_misspelt_name_does_not_pass(invariant):
    with pytest.raises(fs.ScenarioError, match=r"has no .*'Z'"):
        invariant(reproduce(scenario(machine(task("A")))))


def in_both_dialects(states, steps, input=None, quotas=None, **mocks):
    return [scenario(flow, input, **mocks).replace(quotas=quotas or {}) for flow in (states, steps)]


ONE_TASK = machine(task("A")), stepped(step("task", "A"))
BIG, HALF = {"x": "x" * 2000}, {"x": "x" * 600}
DOUBLED = mapped(a="$input.x", b="$input.x")
TWICE = {"a.$": "$Input.x", "b.$": "$Input.x"}
NESTING = {"inputMappings": mapped(x="$local"), "outputMappings": mapped(x="$input")}
SMALL = {"data_bytes": 1000}
OVERSIZED = [
    *in_both_dialects(*ONE_TASK, BIG, SMALL),
    *in_both_dialects(*ONE_TASK, None, SMALL, A={"returns": BIG}),
    *in_both_dialects(
        machine(state("Pass", "P", InputConstructor=TWICE)),
        stepped(step("pass", "P", inputMappings=DOUBLED)),
        HALF,
        SMALL,
    ),
    *in_both_dialects(
        machine(task("A", OutputConstructor=TWICE)), stepped(step("pass", "P"), outputMappings=DOUBLED), HALF, SMALL
    ),
    scenario(machine(task("A", GlobalConstructor=BIG))).replace(quotas={"global_bytes": 1000}),
    # Each step nests the data two levels deeper, and JSON here has 255.
    scenario(stepped(*(step("pass", f"p{k}", **NESTING) for k in range(130)))),
]


@pytest.mark.parametrize("subject", OVERSIZED)
def test_a_size_quota_is_an_ending_and_no_expression_error(subject):
    execution = reproduce(subject)
    assert execution.error == subject.flow.dialect.size_error
    assert (always_ends(execution), no_expression_error(execution)) == (None, None)


@pytest.mark.parametrize(
    "subject",
    in_both_dialects(
        machine(task("A", Retry=[retry(times=50)])),
        stepped(step("task", "A", retry=[{"errors": ["X"], "maxAttempts": 9, "intervalSeconds": 1}])),
        quotas={"events": 15},
        A={"error": "X"},
    )
    + in_both_dialects(*ONE_TASK, quotas={"events": 3}),
)
def test_the_event_quota_is_no_ending_and_no_expression_error(subject):
    execution = reproduce(subject)
    assert (execution.error, no_expression_error(execution)) == (subject.flow.dialect.events_error, None)
    with pytest.raises(AssertionError, match="never came to an end"):
        always_ends(execution)


def test_the_users_own_words_are_not_taken_for_a_quota():
    refusal = state("Fail", "F", Code="Full", Detail="the disk is past the quota of 9 GB")
    assert always_ends(reproduce(scenario(machine(refusal)))) is None
    misread = state("Pass", "the quota of", InputConstructor={"x.$": "$Input['the quota of'].y"})
    with pytest.raises(AssertionError, match="an expression failed"):
        no_expression_error(reproduce(scenario(machine(misread))))
