"""Saving a scenario and loading it again loses nothing."""

import pickle

import pytest
from building import flow, task
from hypothesis import given, settings
from hypothesis import strategies as st

import fdlsim as fs

STEPS = (
    "version: v1\ntype: flow\nsteps:\n  - {type: task, name: Work, resourceArn: 'acs:fc:::${fn}', timeoutSeconds: 9}"
)


def saved_and_loaded(scenario, folder):
    scenario.save(folder / "saved.yaml")
    return fs.load_scenario(folder / "saved.yaml")


def test_expect_tests_survive(tmp_path):
    (tmp_path / "nap.yaml").write_text(STEPS)
    (tmp_path / "s.yaml").write_text("flow: nap.yaml\nexpect:\n  - {name: ok, status: Succeeded, error: null}")
    scenario = fs.load_scenario(tmp_path / "s.yaml").vary({"activities.Work.duration": 1})
    assert saved_and_loaded(scenario, tmp_path).expect == [{"name": "ok", "status": "Succeeded", "error": None}]


@pytest.mark.parametrize("changes", [{}, {"states.Work.timeoutSeconds": 5}])
@pytest.mark.parametrize(("options", "name"), [({}, "nap"), ({"name": "siesta", "mode": "Express"}, "siesta")])
def test_a_step_flow_keeps_its_name(tmp_path, options, name, changes):
    (tmp_path / "nap.yaml").write_text(STEPS)
    scenario = fs.Scenario(fs.load(tmp_path / "nap.yaml", **options)).vary(changes)
    loaded = saved_and_loaded(scenario, tmp_path)
    assert (loaded.flow.name, loaded.flow) == (name, scenario.flow)


def test_a_flow_from_a_template_is_still_read_from_it(tmp_path):
    (tmp_path / "inner.yaml").write_text(STEPS)
    resources = "resources: {a: {props: {definition: inner.yaml}}, b: {props: {definition: inner.yaml}}}"
    (tmp_path / "s.yaml").write_text(resources)
    loaded = fs.load(tmp_path / "s.yaml", name="b", variables={"fn": "work"})
    pickle.loads(pickle.dumps(fs.Scenario(loaded))).save(tmp_path / "saved.yaml")
    (tmp_path / "inner.yaml").write_text(STEPS.replace("9", "8"))
    request = fs.load_scenario(tmp_path / "saved.yaml").flow.requests["Work"]
    assert (request.action, request.timeout.evaluate(None)) == ("acs:fc:::work", 8)


AWKWARD = [
    "no",
    "null",
    "~",
    "1e3",
    "0o17",
    "2024-03-04",
    "<<",
    "=",
    "5s",
    "5%",
    "a：",
    "${x}",
    "!Ref a",
    " ",
    "\x85",
    "*",
]
texts = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=6)
numbers = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
objects = st.dictionaries(texts, values, max_size=3)
times, shares = st.floats(1e-9, 1e9), st.floats(0, 0.3)
simple = st.one_of(
    times,
    st.builds(fs.lognormal, median=times, sigma=shares),
    st.builds(fs.exponential, mean=times),
    st.builds(fs.empirical, samples=st.lists(times, min_size=1, max_size=3)),
)
durations = simple | st.builds(lambda a, b: fs.mixture((0.9, a), (0.1, b)), simple, simple)


def some_of(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


error_rates = shares | some_of({"probability": shares}, cause=texts, took_effect=st.booleans(), duration=durations)
mocks = some_of(
    duration=durations,
    persistence=shares,
    idempotent=st.booleans(),
    returns=values,
    errors=st.dictionaries(texts, error_rates, max_size=3),
    timeouts=some_of(heartbeat=times, start_to_close=times),
)
scenarios = some_of(
    {"activities": some_of({"Work": mocks | st.lists(mocks, min_size=1, max_size=2)}, **{"*": mocks})},
    input=objects | st.lists(objects, min_size=1, max_size=2),
    workers=some_of(Work=st.integers(0, 9) | st.builds(lambda time: {0: 1, time: 2}, times)),
    arrivals=st.builds(fs.poisson, rate=times) | st.lists(times, min_size=1, max_size=3),
    faults=st.lists(st.builds(fs.Outage, target=st.just("Work"), error=texts, duration=durations), max_size=2),
    start=st.datetimes(),
    slo=some_of({"target": st.floats(0.5, 0.9999)}, within=times),
    expect=st.lists(objects, max_size=2),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(scenarios)
def test_any_scenario_comes_back_with_the_same_things_stated(tmp_path_factory, fields):
    scenario = fs.Scenario(flow(task("Work")), **fields)
    loaded = saved_and_loaded(scenario, tmp_path_factory.getbasetemp())
    assert loaded == scenario
    stated = [each.model_dump(exclude={"flow"}, exclude_unset=True, warnings=False) for each in (loaded, scenario)]
    assert stated[0] == stated[1]
