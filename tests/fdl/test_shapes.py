from itertools import pairwise

import pytest
from fdl.support import catch, choice, machine, mapped, scope, state, step, stepped, task

import fdlsim as fs
from fdlsim.simulation.starter.search import reads, starter

OK, NO = state("Succeed", "Ok"), state("Fail", "No", Detail="no")


def succeeds(definition):
    flow = fs.loads(definition)
    start = starter(flow)
    execution = fs.run(fs.Scenario(flow, input=start.input, activities=start.activities))
    assert (execution.status, start.failure) == ("Succeeded", None), (execution.cause, start)
    return start, execution


def by_position(definition):
    return {(read.task, read.path): read for read in reads(fs.loads(definition))}


@pytest.mark.parametrize(
    "condition",
    [
        '$Input.a == "x" && $Input.b > 10 && $Input.b < 12 && !$Input.c && $Input.d != "e"',
        "$Input.a > $Input.b",
        "$Input.a != $Input.b",
        "$Input.a > 0.25 && $Input.a < 0.5",
        '$Input.a in ["p", "q"] && $Input.a != "p"',
        '"vip" in $Input.tags && arrayContains($Input.tags, "new")',
        '"k" in $Input.o && $Input.o.n == 2',
        "length($Input.xs) == 3 && $Input.xs[0].id == 7",
        "length($Input.xs) == 0",
        "intAdd($Input.n, 1) > 100",
        'regexMatchString(`^ord-\\d{4}[a-z]+$`, $Input.id) && split($Input.key, "/")[2] != ""',
        'stringToJson(fromBase64($Input.blob)).kind == "k"',
        "$Input.a == null",
    ],
)
@pytest.mark.parametrize("wanted", [True, False])
def test_the_input_is_steered_through_a_condition(condition, wanted):
    route = choice("C", "No", Ok=condition) if wanted else choice("C", "Ok", No=condition)
    _, execution = succeeds(machine(route, OK, NO))
    assert list(execution.path) == ["C", "Ok"]


def test_a_polling_loop_exits_by_its_result_and_not_by_giving_up():
    count = {"n.$": "intAdd($Global.n, 1)"}
    start, _ = succeeds(
        machine(
            state("Pass", "Init", GlobalConstructor={"n": 0}),
            state("Wait", "Sleep", Seconds_="$Context.Execution.Input.every", GlobalConstructor=count),
            task("Poll", Timeout=1),
            choice("C", "Sleep", No='$Global.n > 5 || $Input.Body.status == "lost"', Ok='$Input.Body.status == "done"'),
            OK,
            NO,
        )
    )
    assert (start.input, start.activities) == ({"every": 1}, {"Poll": {"duration": 0.1, "returns": {"status": "done"}}})


def test_an_early_choice_is_undone_when_it_leads_nowhere():
    start, _ = succeeds(
        machine(
            choice("First", "Ok", Work="$Input.n > 5"),
            task("Work"),
            choice("Second", "No", Ok="$Context.Execution.Input.n < 3"),
            OK,
            NO,
        )
    )
    assert start.input["n"] <= 5


def test_a_counted_loop_is_followed_to_the_test_after_it():
    start, _ = succeeds(
        machine(
            state("Pass", "Init", OutputConstructor={"i": 0}),
            task("Work", OutputConstructor={"i.$": "intAdd($Input.i, 1)", "grade.$": "$Output.Body.grade"}),
            choice("C", "Ok", Work="$Input.i < 20", No="$Input.grade < 60"),
            OK,
            NO,
        )
    )
    assert start.activities["Work"]["returns"] == {"grade": 60}


def test_http_is_mocked_by_returns_unless_the_flow_needs_more_than_that_gives():
    def mock(condition):
        definition = machine(task("Get", Action="HTTP:Request"), choice("C", "No", Ok=condition), OK, NO)
        return succeeds(definition)[0].activities["Get"]

    assert mock("$Input.Code == 200 && stringToJson($Input.Body).ok") == {"duration": 1, "returns": {"ok": True}}
    assert mock("$Input.Code == 202") == {"duration": 1, "raw_result": {"Code": 202}}


FAN = machine(
    state("Pass", "Keep", GlobalConstructor={"tier.$": "$Input.user.tier"}),
    state(
        "Parallel",
        "Both",
        Branches=[
            scope(task("List")),
            scope(state("Wait", "Nap", Seconds_="$Input.nap")),
        ],
    ),
    state(
        "Map",
        "Each",
        ItemsPath="$Input.Branch0.Body.parts",
        Processor=scope(task("Work", body="$Input.id", OutputConstructor={"size.$": "$Output.Body.bytes"})),
    ),
    choice("C", "No", Ok='$Input.Items[0].size >= 10 && $Global.tier in ["gold", "blue"]'),
    OK,
    NO,
)


def test_reads_follow_data_through_globals_parallel_and_map():
    found = by_position(FAN)
    assert found[None, ("user", "tier")].compared == ("gold", "blue")
    assert found[None, ("nap",)].feeds == {"wait"}
    assert (found["List", ("parts",)].feeds, found["List", ("parts",)].kind) == ({"map"}, "an array")
    assert found["List", ("parts", None, "id")].certain
    assert (found["Work", ("bytes",)].boundaries, found["Work", ("bytes",)].kind) == ([10, 11, 9], "a number")
    assert succeeds(FAN)[0].activities["List"]["returns"] == {"parts": [{"id": "example"}] * 2}


def test_an_item_reader_is_mocked_through_its_constructor_and_batches():
    each = state(
        "Map",
        "Each",
        ProcessorConfig={"ExecutionMode": "Express"},
        ItemReader={"SourceType": "OSS_CSV", "SourceParameters": {"Bucket.$": "$Input.bucket"}},
        ItemConstructor={"row.$": "$Item.cells"},
        ItemBatcher={"MaxItemsPerBatch": 5},
        Processor=scope(task("Work", body="$Context.Execution.Input.Items[1].row.id")),
    )
    start, _ = succeeds(machine(each))
    assert start.input == {"bucket": "example"}
    assert start.activities["Each"]["returns"] == [{"cells": {"id": "example"}}] * 2


def test_in_the_step_dialect_several_sources_compete_for_a_key():
    definition = stepped(
        step("wait", "nap", duration="$.every"),
        step("task", "poll"),
        step("choice", "c", choices=[{"condition": '$.status != "done"', "goto": "nap"}]),
        step("pass", "report", inputMappings=mapped(url="$local.url")),
    )
    found = by_position(definition)
    assert {key for key, read in found.items() if read.certain} >= {(None, ("every",))}
    assert not found["poll", ("status",)].certain
    assert not found[None, ("status",)].certain
    start, _ = succeeds(definition)
    assert (start.input, start.activities["poll"]["returns"]) == ({"every": 1}, {"status": "done", "url": "example"})


def test_a_key_is_traced_round_a_loop_of_merges():
    merge = {"d.$": "jsonMerge($Output.Body, $Input.d)"}
    found = by_position(machine(task("A", OutputConstructor=merge), choice("C", "Ok", A="$Input.d.x == 1"), OK))
    assert {key for key, read in found.items() if read.compared} == {(None, ("d", "x")), ("A", ("x",))}


def test_the_input_is_an_object_even_if_the_flow_reads_it_as_an_array():
    assert starter(fs.loads(machine(task("A", body="$Input[0]")))).input == {}


def test_a_flow_that_cannot_succeed_says_why():
    assert starter(fs.loads(machine(task("A"), NO))).failure == "it reaches 'No'"
    growing = state("Pass", "P", OutputConstructor={"a.$": "jsonMerge($Input.a.a, $Input)"}, Next="P")
    assert starter(fs.loads(machine(growing))).failure is not None


def guarded(*states):
    """Return a Parallel of one branch, whose every error leads to the state 'Handle'."""
    return state("Parallel", "Both", Branches=[scope(*states)], Catch=[catch("Handle")], Next="Ok")


def tolerant(*states, items="$Input.rows"):
    config = {"ExecutionMode": "Standard"}
    fields = {"ItemsPath": items, "ProcessorConfig": config, "ToleratedFailurePercentage": 100}
    return state("Map", "Each", **fields, Processor=scope(*states))


def states_of(execution):
    return [visit.state for visit in execution.visits()]


@pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")
def test_a_fail_that_a_catch_handles_is_no_failure():
    _, execution = succeeds(machine(guarded(NO), task("Handle"), OK))
    assert states_of(execution) == ["Both", "No", "Handle", "Ok"]


@pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")
def test_the_choices_after_a_catch_are_steered_too():
    doomed = guarded(choice("Which", "No", Nor="$Input.a == 1"), NO, state("Fail", "Nor", Detail="nor"))
    handler = [task("Handle"), choice("Mended", "GiveUp", Ok="$Input.Body.tries > 7")]
    start, _ = succeeds(machine(doomed, *handler, state("Fail", "GiveUp", Detail="no"), OK))
    assert start.activities["Handle"]["returns"]["tries"] > 7


def test_a_way_with_no_error_is_preferred_to_one_that_is_caught():
    # The way to the Parallel has more tasks ahead, and each Choice of its handler doubles the ways through.
    names = ["Handle", *(f"C{number}" for number in range(20)), "Last"]
    handler = [choice(name, after, **{f"Via{name}": f"$Global.{name} == 1"}) for name, after in pairwise(names)]
    detours = [state("Pass", f"Via{name}", Next=after) for name, after in pairwise(names)]
    note = state("Pass", "Note", GlobalConstructor={f"{name}.$": f"$Input.{name}" for name in names})
    first = choice("First", "Ok", Both="$Input.a == 1")
    _, execution = succeeds(machine(note, first, guarded(NO), *handler, *detours, task("Last"), OK))
    assert states_of(execution) == ["Note", "First", "Ok"]


@pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning")
def test_a_failure_that_a_map_tolerates_is_no_failure():
    _, execution = succeeds(machine(tolerant(NO)))
    assert "No" in states_of(execution)


def test_a_wait_that_outlasts_the_flow_is_a_failure():
    flow = fs.loads(machine(state("Wait", "Nap", Seconds=60), Timeout=10))
    assert starter(flow).failure == "the execution outlasted its 10 s"


def test_a_wait_that_outlasts_the_flow_is_avoided():
    nap = state("Wait", "Nap", Seconds=60)
    _, execution = succeeds(machine(choice("C", "Ok", Nap="$Input.a == 1"), nap, task("A"), OK, Timeout=10))
    assert states_of(execution) == ["C", "Ok"]


def counting(times, body):
    begin = state("Pass", "Begin", OutputConstructor={"n": 0})
    count = {**body, "OutputConstructor": {"n.$": "$Input.n + 1"}}
    return machine(begin, count, choice("More", "Ok", **{body["Name"]: f"$Input.n < {times}"}), OK)


def test_a_loop_may_go_on_for_as_long_as_the_event_quota_allows():
    _, execution = succeeds(counting(620, state("Pass", "Count")))
    assert states_of(execution).count("Count") == 620


def test_a_loop_that_passes_the_event_quota_is_a_failure():
    flow = fs.loads(counting(590, task("Count")))
    start = starter(flow)
    execution = fs.run(fs.Scenario(flow, input=start.input, activities=start.activities))
    assert (execution.status, execution.cause) == ("Failed", start.failure)
    assert "events" in start.failure


def test_children_that_each_loop_until_their_own_quota_are_cut_short():
    rows = state("Pass", "Rows", OutputConstructor={"rows": [{}] * 2000})
    flow = fs.loads(machine(rows, tolerant(task("Again", Next="Again"))))
    assert starter(flow).failure == "it is still going after 20,000 states, at 'Again'"
