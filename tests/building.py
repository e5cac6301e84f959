"""Short ways to write flows in tests."""

import math
import warnings

import fdlsim as fs


def task(name, **attributes):
    parameters = {"resourceArn": f"acs:fc:::functions/{name}", "invocationType": "Sync", "body.$": "$Input"}
    return {"Type": "Task", "Name": name, "Action": "FC:InvokeFunction", "Parameters": parameters, **attributes}


def state(type, name, **attributes):
    return {"Type": type, "Name": name, **attributes}


def wait(name, seconds, **attributes):
    return state("Wait", name, Seconds=seconds, **attributes)


def parallel(name, *branches, **attributes):
    return state("Parallel", name, Branches=[scope(*branch) for branch in branches], **attributes)


def each(name, *states, items="$Input.items", **attributes):
    return state("Map", name, ItemsPath=items, Processor=scope(*states), **attributes)


def distributed(name, *states, mode="Standard", **attributes):
    return each(name, *states, ProcessorConfig={"ExecutionMode": mode}, **attributes)


def retry(times, interval=1, errors=("FnF.ALL",), **attributes):
    return [
        {"Errors": list(errors), "Description": "-", "MaxAttempts": times, "IntervalSeconds": interval, **attributes}
    ]


def catch(target, errors=("FnF.ALL",)):
    shaped = {"code.$": "$Context.Current.Error.Code"}
    return [{"Errors": list(errors), "Description": "-", "Next": target, "OutputConstructor": shaped}]


def scope(*states):
    """Link each state to the next, and end at the last, unless it says where it goes."""
    linked = []
    for current, following in zip(states, [*states[1:], None], strict=True):
        if current["Type"] in ("Choice", "Succeed", "Fail") or current.keys() & {"Next", "End"}:
            linked.append(current)
        else:
            linked.append(current | ({"Next": following["Name"]} if following else {"End": True}))
    return {"StartAt": states[0]["Name"], "States": linked}


def flow(*states, mode=None, name="tested", **attributes):
    with warnings.catch_warnings(action="ignore", category=fs.FlowWarning):
        return fs.loads(
            {"Type": "StateMachine", "SpecVersion": "v1", "Name": name, **attributes, **scope(*states)}, mode=mode
        )


def items(count):
    return {"items": [{"n": n} for n in range(count)]}


def rows(table, columns):
    """Return some columns as a list of tuples, with None for what is missing."""
    cells = table[columns.split()].astype(object)
    return [tuple(row) for row in cells.where(cells.notna(), None).itertuples(index=False)]


def simulate(scenario, n=None, **options):
    return fs.simulate(scenario, n, progress=False, **options)


def near(value, expected, deviation, n):
    """Whether a mean of n independent values is within four standard errors."""
    return abs(value - expected) < 4 * deviation / math.sqrt(n)
