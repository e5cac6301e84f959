import json
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
import yaml
from fdl.support import machine, refusal, retry, scope, state, step, stepped, task

from fdlsim.common.errors import DefinitionError, FlowWarning, Place
from fdlsim.fdl.loading import load, loads

SHARED = """\
Type: StateMachine
SpecVersion: v1
Name: f
StartAt: A
States:
  - {Type: Task, Name: A, Action: "X:Y", Next: a.b, Timeout.$: $Input.t, Retry: &rules [
      {Errors: [E], Description: d, MaxAttempts: 3, IntervalSeconds: 1}]}
  - {Type: Task, Name: a.b, Action: "X:Y", Next: C, Retry: *rules}
  - {Type: Task, Name: C, Action: "X:Y", Next: Done, Timeout: 5}
  - {Type: Succeed, Name: Done}
"""


def test_vary_changes_only_the_place_addressed():
    flow = loads(SHARED)
    varied = flow.vary({"states.A.Retry[0].MaxAttempts": np.int64(7), "flow.Timeout": np.float64(60)})
    assert [varied.states[name].retry[0].max_retries for name in ("A", "a.b")] == [7, 3]
    assert (varied.timeout, flow.declared_timeout, flow.states["A"].retry[0].max_retries) == (60, None, 3)
    assert varied.states["C"].place == Place("<text>", 9, 5)


def test_a_wildcard_reaches_every_state_that_takes_the_setting():
    flow = loads(SHARED)
    assert flow.resolve("states.*.Timeout") == tuple(("States", k, "Timeout") for k in range(3))
    assert flow.resolve("states.*.Retry[*].MaxAttempts") == tuple(
        ("States", k, "Retry", 0, "MaxAttempts") for k in (0, 1)
    )
    varied = flow.vary({"states.*.Timeout": 2, 'states["a.b"].Timeout': 9})
    assert [varied.states[name].request.timeout.evaluate(None) for name in ("A", "a.b", "C")] == [2, 9, 2]


def test_vary_adds_and_removes():
    flow = loads(SHARED)
    added = flow.vary({"states.C.Retry[0]": retry(), "states.C.Retry[0].BackoffRate": 2})
    assert added.states["C"].retry[0].rate == 2
    assert added.vary({"states.C.Retry": None}) == flow == flow.vary({"flow.Timeout": None})
    assert not any(
        "Timeout" in key for each in flow.vary({"states.*.Timeout": None}).definition["States"] for key in each
    )


@pytest.mark.parametrize(
    ("address", "value", "message"),
    [
        ("states.Don.Timeout", 1, "Did you mean 'Done'?"),
        ("states.C.Timout", 1, "Did you mean 'Timeout'?"),
        ("states.C.Timout", None, "Did you mean 'Timeout'?"),
        ("states.*.Timout", 1, "Did you mean 'Timeout'?"),
        ("states.C.Retry", [retry(Backoff=2)], "Did you mean 'BackoffRate'?"),
        ("states.Done.Timeout", 1, "not one of its attributes"),
        ("states.a.b.Timeout", 1, 'Write states["a.b"]'),
        ("states.C.Retry[0].MaxAttempts", 1, "there is no Retry[0]"),
        ("states.A.Retry.MaxAttempts", 1, "such as Retry[0]"),
        ("states.C.Timeout", -1, "<text>:9:63"),
        ("states.C.Timeout", float("nan"), "NaN"),
        ("workers.x", 1, "flow.Timeout"),
    ],
)
def test_bad_settings_are_refused(address, value, message):
    with pytest.raises(DefinitionError) as raised:
        loads(SHARED).vary({address: value})
    assert message in str(raised.value)


def test_step_flows_are_varied_in_their_own_spelling():
    flow = loads(stepped(step("task", "t")))
    assert flow.vary({"states.t.timeoutSeconds": 4}).states["t"].request.timeout.evaluate(None) == 4
    with pytest.raises(DefinitionError, match="Write timeoutSeconds"):
        flow.vary({"flow.Timeout": 4})


def test_a_warning_is_given_once_and_a_new_one_by_the_setting_that_causes_it():
    with pytest.warns(FlowWarning, match="Colour") as given:
        flow = loads(machine(task("A", Colour=1)))
    assert [warning.filename for warning in given] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert pickle.loads(pickle.dumps(flow.vary({"states.A.Timeout": 2}))).warnings == flow.warnings
    with pytest.warns(FlowWarning, match="whole seconds"):
        flow.vary({"states.A.Timeout": 2.5})


def test_a_flow_is_a_value():
    definition = machine(task("A"))
    flow = loads(definition)
    assert {flow, loads(yaml.safe_dump(definition)), pickle.loads(pickle.dumps(flow))} == {flow}
    assert flow != flow.with_mode("Express")
    flow.definition["States"].clear()
    assert flow.definition == definition
    with pytest.raises(AttributeError):
        flow.name = "other"
    assert repr(flow) == "<Flow 'f': 1 state, Standard, from <mapping>>"


def test_the_deepest_flow_that_can_be_read_compiles_and_pickles():
    inner = state("Pass", "P")
    for level in range(61):
        inner = state("Parallel", f"L{level}", Branches=[scope(inner)])
    assert len(pickle.loads(pickle.dumps(loads(json.dumps(machine(inner))))).states) == 62


def test_variables_fill_placeholders_and_keep_their_types():
    definition = machine(task("A", Timeout="${vars.t}", Parameters={"to": "${region}/${other}"}), Name="${app}-flow")
    flow = loads(definition, variables={"vars": {"t": 8}, "region": "a: b", "app": "shop"})
    request = flow.states["A"].request
    assert (flow.name, request.timeout.evaluate(None)) == ("shop-flow", 8)
    assert request.parameters.evaluate(None) == {"to": "a: b/${other}"}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("", {}, "found nothing"),
        ("order.yaml", {}, "call load"),
        ("flow: order.yaml", {}, "load_scenario"),
        (b"bytes", {}, "text or a mapping"),
        ({"States": {1, 2}}, {}, "not JSON"),
        (SHARED, {"mode": "express"}, "Did you mean 'Express'?"),
        (SHARED, {"name": "g"}, "only 'f'"),
    ],
)
def test_what_is_not_a_flow_is_named(source, options, message):
    assert message in refusal(source, **options)


def test_loading_imports_nothing_heavy(tmp_path):
    (path := tmp_path / "f.yaml").write_text(SHARED)
    code = f"import sys, fdlsim.fdl.loading as m; m.load({str(path)!r}); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "pandas", "lark", "re2"}.isdisjoint(imported)
    assert load(path).text == SHARED
