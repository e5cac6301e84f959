"""Building, varying and storing scenarios."""

import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from building import flow, retry, simulate, task
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fdlsim as fs

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

FLOWS = Path(__file__).parents[2] / "flows"
TWO = flow(task("Charge", Timeout=5, Retry=retry(1)), task("Ship"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"activities": {"Charge": {"duration": -1}}}, "activities.Charge.duration: must be a finite number"),
        ({"activities": {"Charge": {"duration": math.nan}}}, "activities.Charge.duration: must be a finite number"),
        ({"activities": {"Charge": {"duration": "2 ticks"}}}, "not '2 ticks'"),
        ({"activities": {"Charge": {"duration": True}}}, "not True"),
        (
            {"activities": {"Charge": {"duraton": 1}}},
            "activities.Charge.duraton: no such field. Did you mean 'duration'?",
        ),
        ({"activities": {"Charge": [{}, {"crash": 2}]}}, "activities.Charge[1].crash: must be less than or equal to 1"),
        ({"activities": {"Charge": {"errors": {"A": 0.6, "B": 0.6}}}}, "errors: the probabilities add up to 1.2"),
        ({"activities": {"Charge": {"errors": {"FC.X": 5}}}}, 'activities.Charge.errors["FC.X"].probability'),
        ({"activities": {"Charge": {"returns": {1, 2}}}}, "activities.Charge.returns: not JSON"),
        ({"activities": {"Charge": {"returns": 1, "raw_result": 2}}}, "give only one of returns and raw_result"),
        (
            {"activities": {"Charge": {"duration": {"lognormal": {"median": 2}}}}},
            "duration.lognormal: a lognormal needs",
        ),
        ({"activities": {"Charge": {"duration": {"lognormal": {"median": 2, "p99": 1}}}}}, "at least the median"),
        ({"activities": {"Charge": {"duration": {"lognorml": {}}}}}, "Did you mean 'lognormal'?"),
        ({"activities": {"Charge": []}}, "a script needs at least one entry"),
        ({"activities": {"Charg": {}}}, "activities.Charg: the flow has no task 'Charg'. Did you mean 'Charge'?"),
        (
            {"activities": {"*": {"task_list": "pay"}}, "workers": {"pai": 1}},
            "no task queues on 'pai'. Did you mean 'pay'?",
        ),
        ({"activities": {"*": {}}, "workers": {"Ship": 1.5}}, "workers.Ship.count: must be a whole number"),
        ({"activities": {"*": {}}, "workers": {"Ship": {5: 1}}}, "must begin at second 0"),
        ({"faults": [{"outage": {"target": "Shop", "error": "E"}}]}, "faults[0].target: 'Shop' is neither"),
        ({"faults": [{"outage": {"target": "Ship"}}]}, "needs either an error code, or hang"),
        ({"faults": [fs.WorkerLoss("Ship")]}, "has no entry in workers"),
        ({"arrivals": {"poisson": {"rate": 0}}}, "arrivals.poisson.rate: must be above 0"),
        ({"arrivals": [1, -2]}, "arrivals[1]: must be a finite number"),
        ({"deciders": {"crash": 0.1}}, "deciders.timeout: is required beside crash"),
        ({"input": [{}, 3]}, "input[1]: an execution's input must be a JSON object"),
    ],
)
def test_a_bad_value_names_its_field(fields, message):
    with pytest.raises(fs.ScenarioError, match=re.escape(message)):
        fs.Scenario(TWO, **fields)


@pytest.mark.parametrize(
    "options",
    [
        {"n": -1},
        {"n": 1.5},
        {"n": None},
        {"seed": "x"},
        {"replications": 0},
        {"until": math.nan},
        {"warmup": 1},
        {"jobs": 0},
    ],
)
def test_a_bad_argument_of_simulate_is_named(options):
    with pytest.raises(fs.ScenarioError, match=f"`{next(iter(options))}=`|^{next(iter(options))}: "):
        fs.simulate(fs.Scenario(TWO, activities={"*": {}}), **{"n": 1} | options)


def test_a_scenario_keeps_its_own_copy_and_cannot_be_changed():
    given, returned = {"n": np.int64(1)}, {"list": []}
    scenario = fs.Scenario(TWO, input=given, activities={"*": {"returns": returned}})
    given["n"] = returned["list"] = 2
    assert (scenario.input, fs.run(scenario).output) == ({"n": 1}, {"Body": {"list": []}})
    with pytest.raises(ValueError, match="frozen"):
        scenario.input = {}
    with pytest.raises(TypeError, match="vary"):
        scenario.activities["Ship"] = fs.Activity()


BASE = fs.Scenario(
    TWO,
    input=[{"n": 1}, {"n": 2}],
    activities={
        "*": fs.Activity(
            duration=fs.lognormal(median=1, sigma=1), errors={"FC.X": fs.ErrorRate(0.1, at_once=True)}, task_list="pay"
        )
    },
    workers={"pay": fs.Workers(3, queue=0)},
    arrivals=fs.poisson(rate=2),
    faults=[fs.Outage("Ship", start=5, duration=1, error="Down")],
)


def test_vary_changes_only_the_place_addressed():
    before = pickle.dumps(BASE.activities)
    varied = BASE.vary(
        {
            "activities.Charge.duration.p99": 4,
            "activities.Charge.errors.FC.X": 0.2,
            "workers.pay": np.int64(9),
            "arrivals.rate": 5,
            "faults[0].duration": 7,
            "input.deep.key": "v",
            "states.Ship.Timeout": 8,
            "states.Charge.Timeout": None,
        }
    )
    assert varied.activities["Charge"].duration == fs.lognormal(median=1, p99=4)
    assert varied.activities["Charge"].errors == {"FC.X": fs.ErrorRate(0.2, at_once=True)}
    assert varied.activities["*"] == BASE.activities["*"]
    assert (varied.workers["pay"], varied.arrivals, varied.faults[0].duration) == (
        fs.Workers(9, queue=0),
        fs.poisson(rate=5),
        7,
    )
    assert varied.input == [{"n": 1, "deep": {"key": "v"}}, {"n": 2, "deep": {"key": "v"}}]
    assert [state.get("Timeout") for state in varied.flow.definition["States"]] == [None, 8]
    assert pickle.dumps(BASE.activities) == before


def test_vary_removes_and_adds():
    varied = BASE.vary(
        {"workers.pay": None, "faults[0]": None, "arrivals": None, "activities.Ship.timeouts.heartbeat": 3}
    )
    assert (varied.workers, varied.faults, varied.arrivals) == ({}, (), None)
    assert varied.activities["Ship"].timeouts == fs.Timeouts(heartbeat=3)


def test_vary_reaches_into_an_input_function():
    scenario = fs.Scenario(TWO, input=lambda rng: {"a": 1}, activities={"*": {}}).vary({"input.b": 2})
    assert fs.run(scenario).input == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("address", "value", "hint"),
    [
        ("worker.pay", 1, "'workers'"),
        ("workers.pai", 1, "'pay'"),
        ("workers.pai", None, "'pay'"),
        ("activities.Charg.duration", 1, "'Charge'"),
        ("activities.Charg", None, "'Charge'"),
        ("activities.Charge.durations", 1, "'duration'"),
        ("activities.Charge.duration.mean", 1, "'median'"),
        ("activities.Charge.duration", -1, "activities.Charge.duration"),
        ("arrivals.rat", 1, "'rate'"),
        ("faults[3].start", 1, "no entry"),
        ("states.Charg.Timeout", 1, "'Charge'"),
        ("states.Charge.Timeout", -1, "604800"),
        ("states..", 1, "cannot be read"),
    ],
)
def test_a_bad_setting_is_refused(address, value, hint):
    with pytest.raises(fs.ScenarioError, match=hint):
        BASE.vary({address: value})


@pytest.mark.parametrize("file", sorted(FLOWS.glob("*.scenario.yaml")), ids=lambda file: file.name)
def test_each_example_runs_and_survives_being_saved(file, tmp_path):
    scenario = fs.load_scenario(file)
    scenario.save(tmp_path / "copy.yaml")
    assert fs.load_scenario(tmp_path / "copy.yaml") == scenario
    assert (simulate(scenario, 200).executions["status"] == "Succeeded").mean() > 0.8


def test_everything_but_functions_can_be_saved(tmp_path):
    mocks = {
        "Charge": [
            {"duration": stats.gamma(2, scale=3), "returns": ["no", "1e3", "010", "12:30", "中文"]},
            {"raw_result": None},
        ],
        "Ship": {
            "duration": fs.mixture((1, 2), (3, fs.empirical([1, 2]))),
            "flow": flow(task("Inner"), name="child", mode="Express"),
        },
        "Inner": {},
    }
    scenario = fs.Scenario(
        TWO, activities=mocks, workers={"Ship": {0: 1, 2.5: 3}}, arrivals=[fs.poisson(rate=1), fs.bursts(size=2)]
    )
    scenario.save(tmp_path / "all.yaml")
    loaded = fs.load_scenario(tmp_path / "all.yaml")
    assert simulate(loaded, 50).attempts.equals(simulate(scenario, 50).attempts)
    assert loaded.activities["Charge"][0].returns == ["no", "1e3", "010", "12:30", "中文"]
    with pytest.raises(fs.ScenarioError, match=r"activities\.Inner\.returns"):
        scenario.vary({"activities.Inner.returns": lambda call: {}}).save(tmp_path / "all.yaml")
    assert fs.load_scenario(tmp_path / "all.yaml").activities.keys() == mocks.keys()


def test_a_files_problems_come_together_with_their_lines(tmp_path):
    file = tmp_path / "bad.yaml"
    file.write_text(
        f"flow: {FLOWS / 'order.yaml'}\nactivities:\n  Charge:\n    duration: -3\n  Ship:\n    retruns: 1\n"
    )
    with pytest.raises(fs.ScenarioError) as raised:
        fs.load_scenario(file)
    first, second = str(raised.value).splitlines()
    assert first.startswith(f"{file}:4:15: activities.Charge.duration: ")
    assert second.startswith(f"{file}:6:")
    assert second.endswith("Did you mean 'returns'?")


WORDS = [
    *fs.Scenario.model_fields, *fs.Activity.model_fields, "Charge", "Ship", "*", "lognormal", "mixture", "scipy",
    "empirical", "poisson",
    "bursts", "together", "outage", "stop", "target", "name", "median", "sigma", "rate", "count", "queue", "path",
    "text", "parts", "0",
]  # fmt: skip
junk = st.recursive(
    st.sampled_from([*WORDS, None, True, 0, 1, -1, 0.5, 1e308, "", "gamma", "a\0b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=8,
)
PLACES = [
    *([field] for field in fs.Scenario.model_fields), *(["activities", "Charge",
    field] for field in fs.Activity.model_fields),
    ["workers", "Charge"], ["activities", "Charge"], ["arrivals", "poisson"], ["arrivals", "together"],
    *(["activities", "Charge", "duration", kind] for kind in ("mixture", "scipy", "empirical", "lognormal")),
]  # fmt: skip


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(PLACES), junk)
def test_any_file_gives_a_scenario_or_one_of_our_errors(tmp_path_factory, place, value):
    fields = inner = {"flow": TWO.definition, "activities": {"Charge": {}, "Ship": {}}}
    for key in place[:-1]:
        inner = inner.setdefault(key, {})
    inner[place[-1]] = value
    file = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    file.write_text(yaml.safe_dump(fields))
    try:
        assert fs.run(fs.load_scenario(file)).status in ("Succeeded", "Failed", "TimedOut")
    except fs.FdlsimError as error:
        assert str(error)  # noqa: PT017
