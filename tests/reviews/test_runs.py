"""Weaknesses that take a run or a scenario: each is found on a weak flow, and not on its mended twin."""

import math
from pathlib import Path

import pytest
import yaml
from building import catch, each, flow, items, parallel, retry, state, task, wait
from functions.calling import one_function

import fdlsim as fs
from fdlsim.reviews import searching

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

FLOWS = Path(__file__).parents[2] / "flows"
SECOND = {"duration": 1}
REFUSALS = retry(2, errors=["FC.ResourceThrottled"])


def found(subject, code):
    return [finding for finding in fs.review(subject) if finding.code == code]


def charging(rules, **mock):
    return fs.Scenario(flow(task("Charge", Timeout=5, Retry=rules)), activities={"Charge": SECOND | mock})


def test_a_task_that_is_not_idempotent_must_not_be_retried_after_it_may_have_worked():
    (finding,) = found(charging(retry(2), idempotent=False), "repeated-effect")
    assert (finding.severity, finding.state, finding.example.effects("Charge")) == ("error", "Charge", 2)
    assert finding.place == finding.example.flow.states["Charge"].place
    assert not found(charging(REFUSALS, idempotent=False), "repeated-effect")
    assert not found(charging(retry(2), idempotent=True), "repeated-effect")


@pytest.mark.parametrize(
    ("name", "action", "reads"),
    [
        ("A", "OSS:GetObject", True),
        ("A", "ECS:DescribeInstances", True),
        ("A", "OSS:PutObject", False),
        ("listObjects", "FC:InvokeFunction", True),
        ("listObjectsAndDelete", "FC:InvokeFunction", False),
        ("getTicket", "FC:InvokeFunction", False),
    ],
)
def test_a_task_that_plainly_only_reads_may_be_repeated_unless_its_mock_says_otherwise(name, action, reads):
    subject = flow(task(name, Retry=retry(1)) | {"Action": action})
    assert bool(found(subject, "repeated-effect")) != reads
    assert found(fs.Scenario(subject, activities={name: {"idempotent": False}}), "repeated-effect")


def test_a_missing_field_that_a_step_hands_on_to_itself_is_one_finding():
    first = {"type": "pass", "name": "first", "outputMappings": [{"target": "other", "source": 1}]}
    call = {"type": "task", "name": "call", "action": "fnf:StartExecution", "serviceParams": {"FlowName": "$.name"}}
    call["inputMappings"] = [{"target": "name", "source": "$local.name"}]
    subject = fs.loads({"version": "v1", "type": "flow", "steps": [first, call]})
    assert [finding.code for finding in fs.check(subject)].count("missing-field") == 1


def test_tasks_of_which_nothing_is_said_are_one_warning_and_need_no_scenario():
    (finding,) = found(flow(task("A", Retry=retry(1)), task("B", Retry=retry(1)), task("C")), "repeated-effect")
    assert (finding.severity, finding.probability) == ("warning", None)
    assert finding.message.startswith("A and B can take effect twice")


def test_a_containers_retry_and_the_platforms_repeat_work_too():
    both = flow(parallel("Both", [task("Charge")], [wait("Nap", 5), task("Label")], Retry=retry(1)))
    scenario = fs.Scenario(both, activities={"Charge": {"idempotent": False}, "Label": {"idempotent": True}})
    assert [finding.state for finding in found(scenario, "repeated-effect")] == ["Charge"]
    mock = SECOND | {"idempotent": False}
    assert found(one_function({}, mock, asynchronous=True), "repeated-effect")
    assert not found(one_function({"async_retries": 0}, mock, asynchronous=True), "repeated-effect")


def test_a_poll_is_no_repeat_and_a_branch_off_the_usual_way_is_searched():
    choice = state("Choice", "Big?", Branches=[{"Condition": "$Input.n > 5", "Next": "Rare"}], Default="Done")
    tested = flow(choice, task("Rare", Retry=retry(1)), state("Succeed", "Done"))
    assert found(fs.Scenario(tested, input={"n": 1}, activities={"*": SECOND}), "repeated-effect")
    polling = fs.load_scenario(FLOWS / "export.scenario.yaml").vary({"states.*.Retry": None})
    assert not found(polling, "repeated-effect")


def test_a_finding_has_its_probability_and_a_test_that_fails():
    scenario = charging(retry(1), idempotent=False, duration=fs.exponential(mean=0.5))
    (finding,) = (each for each in fs.review(scenario, source="scenario") if each.code == "repeated-effect")
    assert finding.probability == pytest.approx(math.exp(-10), rel=0.2)
    names = {"scenario": scenario}
    exec(finding.test, names)
    with pytest.raises(AssertionError, match="took effect 2 times"):
        names["test_repeated_effect_counterexample"]()


def test_the_test_for_a_bare_flow_holds_its_made_up_mocks():
    path = str(FLOWS / "order.yaml")
    review = fs.review(fs.load(path), source=f"fdlsim.load({path!r})")
    names = {}
    exec(next(each.test for each in review if each.code == "repeated-effect"), names)
    with pytest.raises(AssertionError, match="took effect"):
        names["test_repeated_effect_counterexample"]()


UNDO = catch("Refund")


def saga(charge=None, ship=None, refund=None, functions=None, between=(), **attributes):
    """Charge and then Ship. As it stands, whatever goes wrong is undone."""
    tested = flow(
        task("Charge", **{"Timeout": 5, "Catch": UNDO} | (charge or {})),
        *between,
        task("Ship", **{"Timeout": 5, "Catch": UNDO, "End": True} | (ship or {})),
        task("Refund", **{"Timeout": 5, "Retry": retry(3)} | (refund or {})),
        state("Fail", "Sorry", Code="Cancelled"),
        **attributes,
    )
    functions = {"Charge": {"timeout": 3}} if functions is None else functions
    return fs.Scenario(tested, activities={"*": SECOND, "Refund": SECOND | {"undoes": "Charge"}}, functions=functions)


SAGA_CODES = ("effect-left-behind", "compensation-can-fail", "late-work-after-compensation")


def of_saga(scenario):
    return [(each.code, each.state, each.message) for each in fs.review(scenario) if each.code in SAGA_CODES]


def test_a_sound_saga_has_no_finding():
    assert of_saga(saga()) == []


@pytest.mark.parametrize(
    ("weak", "code", "where", "words"),
    [
        ({"ship": {"Catch": catch("Refund", ["FnF.TaskTimeout"])}}, "effect-left-behind", "Ship", "a failure of Ship"),
        ({"Timeout": 4, "functions": {"Charge": {"timeout": 2}}}, "effect-left-behind", "Charge", "the flow times out"),
        ({"refund": {"Retry": REFUSALS}}, "compensation-can-fail", "Refund", "one failure of Refund"),
        ({"ship": {"Catch": [], "Retry": retry(5)}}, "effect-left-behind", "Ship", "a failure of Ship"),
        ({"functions": {}}, "late-work-after-compensation", "Charge", "after Refund"),
    ],
)
def test_each_weakness_of_a_saga_is_found_once(weak, code, where, words):
    findings = [each for each in of_saga(saga(**weak)) if each[0] == code]
    assert [each[1] for each in findings if words in each[2]] == [where]


def test_a_timeout_that_nothing_catches_is_a_finding_of_its_own():
    messages = [message for _, _, message in of_saga(saga(ship={"Catch": catch("Refund", ["NoCourier"])}))]
    assert sorted(message.partition("after ")[2] for message in messages) == [
        "a failure of Ship.",
        "a timeout of Ship.",
    ]


def test_a_map_that_is_partly_done_must_be_undone_for_every_item():
    def booking(**attributes):
        undo = [{**catch("UndoAll")[0], "OutputConstructor": {"items.$": "$Context.Execution.Input.items"}}]
        tested = flow(
            each("Each", task("Book"), End=True, MaxConcurrency=1, **({"Catch": undo} if attributes else {})),
            each("UndoAll", task("Cancel", Retry=retry(2))),
            state("Fail", "Sorry", Code="Cancelled"),
        )
        return fs.Scenario(tested, input=items(2), activities={"Book": SECOND, "Cancel": {"undoes": "Book"}})

    assert any("for the other items" in message for _, _, message in of_saga(booking()))
    assert of_saga(booking(caught=True)) == []


def test_undoes_must_name_a_task():
    with pytest.raises(fs.ScenarioError, match="activities.Refund.undoes: the flow has no task 'Chrage'"):
        saga().vary({"activities.Refund.undoes": "Chrage"})


def test_a_child_flow_must_end_before_its_task_gives_up():
    def parent(**attributes):
        child = flow(task("Work", Timeout=100), name="child", **attributes)
        start = state(
            "Task",
            "Start",
            Action="FNF:StartExecution",
            TaskMode="WaitForSystemCallback",
            Timeout=60,
            Parameters={"resourceArn": "c"},
        )
        return fs.Scenario(flow(start), activities={"Start": {"flow": child}})

    (finding,) = found(parent(), "child-outlasts-task")
    assert "after 60 s, but its child flow 'child' can run for 100 s" in finding.message
    assert not found(parent(Timeout=50), "child-outlasts-task")


def test_the_size_at_which_a_map_ends_the_execution():
    def mapping(**attributes):
        mock = {"raw_result": {"text": "x" * 989}}  # 1,000 bytes, and a comma
        return fs.Scenario(flow(each("Each", task("One", **attributes))), input=items(30), activities={"One": mock})

    # {"Items":[...]} adds 11 bytes, so 65 items take 65,076 of 65,536.
    (finding,) = found(mapping(), "size-quota")
    assert (finding.severity, "once Each has 66 items." in finding.message) == ("warning", True)
    assert finding.example.error == "Sim.DataLimitExceeded"
    assert not found(mapping(OutputConstructor={"ok": True}), "size-quota")
    (made_up,) = found(mapping().flow, "size-quota")
    assert (made_up.severity, "if each of its tasks returns 1 KB" in made_up.message) == ("info", True)


def test_a_pool_must_recover_from_a_stall():
    storm, cured = (
        fs.load_scenario(FLOWS / f"{name}.scenario.yaml").replace(faults=None) for name in ("storm", "storm-cured")
    )
    (finding,) = found(storm, "no-recovery")
    assert (finding.state, "workers.Quote" in finding.fix) == ("Quote", True)
    assert not found(cured, "no-recovery")


def test_an_slo_must_be_met():
    scenario = charging([], duration=fs.exponential(mean=1)).replace(slo={"within": 2, "target": 0.9})
    (finding,) = found(scenario, "slo")
    assert (finding.severity, finding.probability) == ("error", pytest.approx(math.exp(-2), abs=0.02))
    assert not found(scenario.vary({"slo.within": 3}), "slo")


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(searching, "_MOST_ATTEMPTS", 10)
    assert "was cut short" in fs.review(saga()).notes[0]


def test_a_finding_that_rests_on_an_unstated_effect_has_both_probabilities():
    mock = {"idempotent": False, "duration": fs.exponential(mean=0.5), "errors": {"Bad": 0.01}}
    review = fs.review(charging(retry(1), **mock))
    (finding,) = (each for each in review if each.code == "repeated-effect")
    assert finding.probability == pytest.approx(math.exp(-10), rel=0.2)
    assert finding.probability_if_effective == pytest.approx(0.01, rel=0.2)
    assert "if attempts that fail have done their work" in str(review)
    (stated,) = found(charging(retry(1), took_effect=False, **mock), "repeated-effect")
    assert stated.probability_if_effective is None


def test_no_task_fails_with_a_misspelt_code():
    def codes(error):
        return {each.code for each in fs.review(charging(retry(1, errors=[error])))}

    assert codes("FC.InternalServerError") & {"near-miss-code", "repeated-effect"} == {"repeated-effect"}
    assert codes("FC.InternalServerEror") & {"near-miss-code", "repeated-effect"} == {"near-miss-code"}


@pytest.mark.parametrize("code", ["repeated-effect", "no-throttle-retry", "unhandled-errors"])
def test_a_comment_takes_only_its_own_state_out_of_a_list(code):
    call = {"Retry": retry(1, errors=["Bad"]), "Parameters": {"resourceArn": "acs:fc:::functions/f"}}
    text = yaml.safe_dump(flow(*(task(name, **call) for name in ("One", "Two", "Three"))).definition)
    (finding,) = found(fs.loads(text.replace("Name: One", f"Name: One  # fdlsim: ignore {code}")), code)
    assert (finding.state, "One" in finding.message, "Three" in finding.message) == ("Two", False, True)


def test_a_comment_takes_only_its_own_state_out_of_those_that_leave_an_effect_behind():
    steps = task("Hold"), task("One"), task("Two"), task("Three", Catch=catch("Free")), state("Succeed", "Done")
    text = yaml.safe_dump(flow(*steps, task("Free"), state("Fail", "Failed", Code="No")).definition)
    saga = fs.loads(text.replace("Name: One", "Name: One  # fdlsim: ignore effect-left-behind"))
    scenario = fs.Scenario(saga, activities={"*": SECOND, "Free": {"undoes": "Hold"}})
    told = " ".join(each.message for each in found(scenario, "effect-left-behind"))
    assert ("One" in told, "Two" in told) == (False, True)
