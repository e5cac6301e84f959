"""Short ways to write the flows of these tests."""

import json

import fdlsim as fs


def task(name, **more):
    return {"Type": "Task", "Name": name, "Action": "FC:InvokeFunction", "Parameters": {"resourceArn": "arn"}} | more


def wait(name, seconds):
    return {"Type": "Wait", "Name": name, "Seconds": seconds}


def scope(*states):
    """Each state leads to the next, unless it says otherwise."""
    linked = []
    for state, following in zip(states, [*states[1:], None], strict=True):
        settled = state["Type"] in ("Choice", "Succeed", "Fail") or state.keys() & {"Next", "End"}
        linked.append(state if settled else state | ({"Next": following["Name"]} if following else {"End": True}))
    return {"StartAt": states[0]["Name"], "States": linked}


def parallel(name, *branches, **more):
    return {"Type": "Parallel", "Name": name, "Branches": [scope(*branch) for branch in branches]} | more


def each(name, count, *states, **more):
    items = {"InputConstructor": {"items": list(range(count))}, "ItemsPath": "$Input.items"}
    ends = {"OutputConstructor": {}, "Processor": scope(*states)}
    return {"Type": "Map", "Name": name} | items | ends | more


def retry(times, interval):
    return [{"Errors": ["FnF.ALL"], "MaxAttempts": times, "IntervalSeconds": interval}]


def flow(*states, **more):
    return fs.loads(json.dumps({"Type": "StateMachine", "SpecVersion": "v1", "Name": "sketch"} | scope(*states) | more))


def steps(*entries):
    return fs.loads(json.dumps({"version": "v1", "type": "flow", "steps": entries}))


def step(name, **more):
    return {"type": "task", "name": name, "resourceArn": "acs:fc:::services/s/functions/f"} | more


def scenario(definition, durations, **fields):
    """A number or a function stands for an Activity that takes so long."""
    mocks = {
        name: mock if isinstance(mock, fs.Activity | list) else fs.Activity(duration=mock)
        for name, mock in durations.items()
    }
    return fs.Scenario(definition, activities=mocks, **fields)
