"""What a simulation leaves to chance, other than faults: listed results, and random draws."""

import pytest
from fdl.support import choice, machine, scope, state, task
from testing.bugs import OK, caught, scenario
from testing.test_space import every

from fdlsim.testing import Faults, Returns, always_ends, explore, no_expression_error, reproduce, search

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")

ONE_TASK = machine(task("A"))


def listing(*weighted):
    return {"raw_results": [{"value": value, "weight": weight} for value, weight in weighted]}


def test_each_listed_result_is_tried_once_and_the_likeliest_is_the_plain_one():
    subject = scenario(ONE_TASK, A=listing(({"n": 1}, 3), ({"n": 2}, 2), ({"n": 3}, 1), ({"n": 2}, 2)))
    assert [each.output["n"] for each in every(subject, faults=False)] == [2, 1, 3]
    assert [each.output["n"] for each in every(subject, faults=False, results=False)] == [2]
    assert reproduce(subject, Returns("A", {"n": 9})).output["Body"] == {"n": 9}


@pytest.mark.parametrize("finder", [explore, search])
def test_a_long_list_is_cut_to_unlike_shapes_and_the_report_says_so(finder):
    subject = scenario(ONE_TASK, A=listing(*(({"n": n}, 100 - n) for n in range(50)), ({}, 1)))
    seen = []
    report = finder(subject, seen.append, faults=False, max_results=3, ordinary_runs=0)
    assert {each.output.get("n") for each in seen} == {0, 1, None}
    assert "Limited to 3 of the 51 listed results of 'A'" in repr(report)


def test_a_listed_result_is_edited_where_a_condition_reads_it():
    flow = machine(task("A"), choice("C", "Ok", B="$Input.Body.n == 7"), task("B"), OK)
    subject = scenario(flow, A=listing(({"Body": {"n": 1}}, 2), ({"Body": {"n": 2}}, 1)))
    assert explore(subject, lambda e: "B" not in e.path, faults=False).counterexample.twists[0].value == {"n": 7}


def test_a_hurried_task_keeps_its_listed_result():
    flow = machine(state("Parallel", "P", Branches=[scope(task("A")), scope(task("B"))]))
    runs = every(scenario(flow, A=listing(({"n": 1}, 1))), faults=Faults(most=0))
    assert [each.calls("A")[0].result for each in runs] == [{"n": 1}] * 3


def test_a_poll_that_is_likeliest_to_be_pending_still_ends():
    flow = machine(task("A"), choice("C", "A", Ok="$Input.done"), OK)
    subject = scenario(flow, A=listing(({"done": False}, 9), ({"done": True}, 1)))
    assert [call.result["done"] for call in reproduce(subject).calls()] == [False, True]
    assert explore(subject, always_ends, no_expression_error, faults=Faults(stuck=False))


DRAWING = {
    "rng": scenario(ONE_TASK, A={"raw_result": lambda call: {"x": call.rng.random()}}),
    "rng_for": scenario(ONE_TASK, A={"raw_result": lambda call: {"x": call.rng_for("k").random()}}),
    "execution": scenario(ONE_TASK, A={"raw_result": lambda call: {"x": call.execution}}),
    "duration": scenario(ONE_TASK, A={"duration": lambda call: call.rng.random()}),
    "input": scenario(machine(state("Pass", "P")), lambda rng: {"x": rng.random()}),
    "randomInt": scenario(machine(state("Pass", "P", InputConstructor={"x.$": "randomInt(0, 1000000000)"}))),
}


@pytest.mark.parametrize("subject", DRAWING.values(), ids=DRAWING)
def test_draws_differ_between_runs_and_each_run_can_be_repeated(subject):
    def course(execution):
        return repr((execution.output, execution.duration))

    explored = []
    report = explore(subject, explored.append, faults=False, draws=6, ordinary_runs=0)
    assert "Limited to 6 sets of random draws" in repr(report)
    assert len(explored) == len(set(map(course, explored))) == 6
    sampled = every(subject, search, faults=False, examples=30)
    assert len(set(map(course, sampled))) > 20
    assert course(reproduce(subject, number=sampled[-1].number)) == course(sampled[-1])


def test_a_draw_that_only_a_fault_leads_to_is_varied():
    flow = machine(task("A", Catch=caught("B"), Next="Ok"), task("B"), OK)
    runs = every(scenario(flow, B={"returns": lambda call: {"x": call.rng.random()}}), max_faults=1, draws=4)
    assert len({call.result["Body"]["x"] for each in runs for call in each.calls("B")}) == 4


def test_a_function_that_draws_nothing_costs_no_more_runs():
    report = explore(scenario(ONE_TASK, A={"returns": lambda call: call.input}), always_ends, faults=False)
    assert (report.runs, "draws" in repr(report)) == (1, False)


def test_a_number_that_does_not_matter_shrinks_to_zero():
    report = search(DRAWING["rng"], lambda e: e.succeeded)
    assert (report.counterexample.number, "number" in report.test) == (0, False)


@pytest.mark.parametrize("finder", [explore, search])
def test_the_pasted_test_carries_the_number(finder):
    subject = DRAWING["execution"]
    report = finder(subject, lambda e: e.output["x"] < 3, faults=False)
    assert "Random draws: those of execution number 3" in repr(report)
    names = {}
    exec(report.test, names)
    with pytest.raises(AssertionError, match="returned False"):
        names["test_lambda_counterexample"](subject)
