"""A fit keeps what decides a run, and nothing else of the recorded payloads."""

import base64
import json

import pytest
from building import each, flow, simulate, state, task, wait

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

CARD, NAME = "4532015112830366", "张三 Zhang"


def choice(condition):
    return state("Choice", "Which", Branches=[{"Condition": condition, "Next": "Slow"}], Default="Done")


def branching(condition, *before):
    return flow(*before, choice(condition), wait("Slow", 10), state("Succeed", "Done"))


def fitted_file(tmp_path, scenario, base=None, **options):
    """Fit to a written history of the scenario, and return the saved text and what it loads as."""
    fs.write_history(simulate(scenario, 12), tmp_path / "history")
    fs.fit(base or scenario.flow, tmp_path / "history", **options).save(tmp_path / "fitted.yaml")
    return (tmp_path / "fitted.yaml").read_text("utf-8"), fs.load_scenario(tmp_path / "fitted.yaml")


def durations(scenario):
    return sorted(simulate(scenario, 12).executions["duration"])


def private(**fields):
    return {"card": CARD, "number": int(CARD), "holder": NAME, "by_card": {CARD: [NAME]}, **fields}


def encoded(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


PASS_ON = task("Work", OutputConstructor={"given.$": "$Input"})


@pytest.mark.parametrize(
    ("condition", "slow", "quick"),
    [
        ("$Input.given.amount > 1000", {"amount": 1001}, {"amount": 1000}),
        ("intAdd($Input.given.a, $Input.given.b) == 5", {"a": 2, "b": 3}, {"a": 2, "b": 4}),
        ("$Input.given.order != null", {"order": private()}, {"order": None}),
        ("length($Input.given.cards) > 1", {"cards": [CARD, CARD]}, {"cards": [CARD]}),
        ("length($Input.given.text) == 8", {"text": NAME}, {"text": CARD}),
        ('"coupon" in $Input.given', {"coupon": CARD}, {}),
        (
            "$Input.given.key in $Input.given.set",
            {"key": "k1", "set": {"k1": CARD}},
            {"key": "k1", "set": {"k2": CARD}},
        ),
        ('arrayContains($Input.given.tags, "vip")', {"tags": ["vip"]}, {"tags": ["new"]}),
        ("get($Input.given.lines, 0).n == 2", {"lines": [private(n=2)]}, {"lines": [private(n=3)]}),
        (
            "stringToJson($Input.given.body).n == 2",
            {"body": json.dumps(private(n=2))},
            {"body": json.dumps(private(n=3))},
        ),
        (
            "stringToJson(fromBase64($Input.given.body)).n == 2",
            {"body": encoded(private(n=2))},
            {"body": encoded(private(n=3))},
        ),
    ],
)
def test_each_execution_goes_the_same_way_with_nothing_private_kept(tmp_path, condition, slow, quick):
    inputs = [private(**slow), private(**quick), private(**quick)]
    scenario = fs.Scenario(branching(condition, PASS_ON), input=inputs, activities={"Work": {"returns": private()}})
    text, fitted = fitted_file(tmp_path, scenario)
    assert durations(fitted) == [0] * 8 + [10] * 4
    decoded = "".join(str(base64.b64decode(each["body"])) for each in fitted.input if "Base64" in condition)
    assert not any(secret in text + decoded for secret in (CARD, CARD[:6], "张", "Zhang", "holder"))


def test_waits_timeouts_and_the_items_of_a_map_are_kept(tmp_path):
    tested = flow(
        task("List", OutputConstructor={"items.$": "$Output.Body.orders"}),
        each("Each", state("Wait", "Nap", **{"Seconds.$": "$Input.nap"}), MaxConcurrency=1),
    )
    orders = [private(nap=seconds) for seconds in (2, 3, 40)]
    text, fitted = fitted_file(tmp_path, fs.Scenario(tested, activities={"List": {"returns": {"orders": orders}}}))
    assert fs.run(fitted).duration == 45
    assert CARD not in text


def test_sizes_are_kept(tmp_path):
    given = private(**{f"键{n}": n / 7 for n in range(100)}, note='a "b"\n🙂é', body=json.dumps(private()), no=False)
    _, fitted = fitted_file(tmp_path, fs.Scenario(flow(task("Work")), input=given, activities={"Work": {}}))
    sizes = [len(json.dumps(each, ensure_ascii=False).encode()) for each in (fitted.input, given)]
    assert sizes[0] == pytest.approx(sizes[1], abs=100)  # a float may lose a digit
    assert len(fitted.input) == len(given)


def test_what_a_child_flow_reads_and_what_is_read_of_it_are_kept(tmp_path):
    child = flow(
        state("Wait", "Nap", **{"Seconds.$": "$Input.nap"}),
        task("Score", OutputConstructor={"risk.$": "$Input.level"}),
        name="child",
    )
    start = state(
        "Task",
        "Start",
        Action="FNF:StartExecution",
        TaskMode="WaitForSystemCallback",
        Parameters={
            "resourceArn": "acs:fnf:::flow/child",
            "input": {"nap.$": "$Input.pause", "level.$": "$Input.score", "card.$": "$Input.card"},
        },
    )
    base = fs.Scenario(branching("$Input.risk == 73", start), activities={"Start": {"flow": child}, "Score": {}})
    scenario = base.vary({"input": private(pause=25, score=73)})
    fitted = fs.fit(base, simulate(scenario, 5))
    assert fs.run(fitted).duration == 35
    assert CARD not in json.dumps(fitted.input)


def test_payloads_are_kept_whole_only_on_request(tmp_path):
    scenario = fs.Scenario(flow(task("Work")), input=private(), activities={"Work": {"returns": private()}})
    _, fitted = fitted_file(tmp_path, scenario, keep_payloads=True)
    assert (fitted.input, fitted.activities["Work"].raw_result) == (private(), {"Body": private()})


@pytest.mark.parametrize(
    ("error", "kept"),
    [(f"declined {CARD}", "OtherError"), (CARD, "OtherError"), ("FC.Busy", "FC.Busy"), ("no stock", "no stock")],
)
def test_an_error_is_kept_only_if_it_is_a_code_or_the_flow_names_it(tmp_path, error, kept):
    rows = [f"{n},Work,{10 * n},{10 * n + 1},{error if n % 2 else 'OK'}" for n in range(40)]
    (tmp_path / "log.csv").write_text("\n".join(["execution,state,started,ended,error", *rows]))
    written = flow(task("Work", Retry=[{"Errors": ["no stock"], "MaxAttempts": 1, "IntervalSeconds": 1}]))
    fitted = fs.fit(written, tmp_path / "log.csv")
    fitted.save(tmp_path / "fitted.yaml")
    assert {code: rate.probability for code, rate in fitted.activities["Work"].errors.items()} == {kept: 0.5}
    assert CARD not in (tmp_path / "fitted.yaml").read_text("utf-8")
