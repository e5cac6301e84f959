"""A flow brings the limits that its template gives its functions."""

import json

import pytest
from building import flow, task

import fdlsim as fs
from fdlsim.scenario.settings import setting_at


def steps(*arns):
    tasks = [{"type": "task", "name": f"t{k}", "resourceArn": arn} for k, arn in enumerate(arns)]
    return {"version": "v1", "type": "flow", "steps": tasks}


def devs(props, arn="acs:fc:::functions/charge/LATEST", resource=None, **top):
    function = {"component": "fc3", "props": {"functionName": "charge", **props}, **(resource or {})}
    flows = {"flow": {"component": "fnf", "props": {"name": "pay", "definition": steps(arn)}}}
    return {"edition": "3.0.0", "resources": {"pay_fn": function, **flows}, **top}


def ros(resources, *arns, **top):
    own = {"Type": "ALIYUN::FNF::Flow", "Properties": {"Name": "pay", "Definition": json.dumps(steps(*arns))}}
    return {"Resources": resources | {"Flow": own}, **top}


def limits(template, **options):
    return {name: each.given() for name, each in fs.Scenario(fs.loads(template, **options)).all_functions.items()}


def test_the_default_timeout_of_three_seconds_applies_unless_the_scenario_overrides_it():
    scenario = fs.Scenario(
        fs.loads(devs({"concurrencyConfig": {"reservedConcurrency": 5}})), activities={"*": {"duration": 40}}
    )
    assert (fs.run(scenario).error, fs.run(scenario).duration) == ("FC.Unknown", 3)
    longer = scenario.vary({"functions.charge.timeout": 60, "states.t0.timeoutSeconds": 50})
    assert (fs.run(longer).succeeded, setting_at(longer, "functions.charge.concurrency")) == (True, 5)
    with pytest.raises(fs.ScenarioError, match="functions.charge.provisioned: is 6, but concurrency allows only 5"):
        scenario.vary({"functions.charge.provisioned": 6})


@pytest.mark.parametrize(
    "arn",
    [
        "charge",
        "acs:fc:r:1:functions/charge",
        "${resources.pay_fn.output.functionArn}",
        "acs:fc:::functions/${resources.pay_fn.props.functionName}/LATEST",
    ],
)
def test_every_limit_of_an_s_yaml_is_read(arn):
    props = {
        "timeout": "${vars.timeout}",
        "instanceConcurrency": "4",
        "concurrencyConfig": {"reservedConcurrency": 9},
        "scalingConfig": {"minInstances": 2},
        "asyncInvokeConfig": {"maxAsyncRetryAttempts": 0},
    }
    expected = {"timeout": 30, "concurrency": 9, "provisioned": 2, "instance_concurrency": 4, "async_retries": 0}
    assert limits(devs(props, arn, vars={"timeout": 30})) == {"charge": expected}


def test_a_timeout_that_is_inherited_or_unknown_is_not_taken_for_the_default():
    inherited = devs({}, resource={"extend": {"name": "base"}}, template={"base": {"timeout": 60}})
    assert limits(inherited) == {"charge": {"timeout": 60}}
    with pytest.warns(fs.FlowWarning, match="the file that this extends is not read"):
        assert limits(devs({}, extend="s.base.yaml")) == {"charge": {}}
    assert limits(devs({}, "acs:fc:::services/other/functions/charge")) == {}
    with pytest.warns(fs.FlowWarning, match=r"timeout is '\$\{env.T\}'.*State functions.charge.timeout"):
        assert limits(devs({"timeout": "${env.T}"})) == {"charge": {}}


def test_ros_gives_limits_in_resources_of_their_own():
    name = {"FunctionName": {"Fn::GetAtt": ["Fn", "FunctionName"]}}
    resources = {
        "Fn": {"Type": "ALIYUN::FC3::Function", "Properties": {"FunctionName": "charge", "Timeout": {"Ref": "T"}}},
        "Limit": {"Type": "ALIYUN::FC3::ConcurrencyConfig", "Properties": name | {"ReservedConcurrency": 7}},
        "Warm": {"Type": "ALIYUN::FC3::ProvisionConfig", "Properties": {"FunctionName": "charge", "DefaultTarget": 1}},
        "Other": {
            "Type": "ALIYUN::FC3::ConcurrencyConfig",
            "Properties": {"FunctionName": "x", "ReservedConcurrency": 1},
        },
    }
    template = ros(resources, "${Fn.ARN}", Parameters={"T": {"Default": 20}})
    assert limits(template) == {"charge": {"timeout": 20, "concurrency": 7, "provisioned": 1}}
    assert limits(template, variables={"T": 8})["charge"]["timeout"] == 8


def test_funcraft_functions_of_one_name_are_told_apart_by_their_service():
    def service(**properties):
        function = {"Type": "Aliyun::Serverless::Function", "Properties": properties}
        return {"Type": "Aliyun::Serverless::Service", "shrink": function}

    resources = {"pics": service(Timeout=30), "films": service()}
    found = limits(ros(resources, "acs:fc:::services/pics.LATEST/functions/shrink", "!Ref films/shrink"))
    assert found == {"pics$shrink": {"timeout": 30}, "films$shrink": {"timeout": 3}}
    assert limits(ros({"pics": service(Timeout=30)}, "!Ref pics/shrink")) == {"shrink": {"timeout": 30}}


@pytest.mark.parametrize("changes", [{}, {"states.t0.timeoutSeconds": 50}])
def test_a_saved_scenario_keeps_its_templates_limits_even_if_the_flow_was_changed(tmp_path, changes):
    (tmp_path / "s.json").write_text(json.dumps(devs({"timeout": 9}, "${resources.pay_fn.output.functionArn}")))
    fs.Scenario(fs.load(tmp_path / "s.json"), activities={"*": {"duration": 40}}).vary(changes).save(
        tmp_path / "saved.yaml"
    )
    assert fs.run(fs.load_scenario(tmp_path / "saved.yaml")).duration == 9


def test_a_function_whose_arn_is_computed_goes_by_its_tasks_name():
    computed = task("Work") | {"Parameters": {"resourceArn.$": "$Input.arn", "invocationType": "Sync"}}
    fields = {"input": {"arn": "x"}, "activities": {"*": {}}, "functions": {"Work": {"cold_start": 2}}}
    assert fs.run(flow(computed), **fields).duration == 2


def test_a_bare_flow_is_compared_under_the_limits_of_the_others_template():
    scenario = fs.Scenario(fs.loads(devs({})), activities={"*": {"duration": 40}})
    comparison = fs.compare(scenario, fs.loads(steps("acs:fc:::functions/charge")), 10, progress=False)
    assert comparison.loc["success_rate", ["a", "b"]].tolist() == [0, 0]
