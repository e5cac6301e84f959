"""What these tests need beyond ``building``."""

import building

import fdlsim as fs

# Each means something in HTML, XML, DOT, Mermaid or matplotlib.
AWKWARD = ["<script>alert(1)</script>", 'a "b" \\N c\\', "$x$ and $\\frac$", "a&lt;b ]> -->", "_扣款"]


def each(name, count, *states, **more):
    return building.each(name, *states, InputConstructor=building.items(count), OutputConstructor={}, **more)


def steps(*entries):
    return fs.loads({"version": "v1", "type": "flow", "steps": list(entries)})


def step(name, **more):
    return {"type": "task", "name": name, "resourceArn": "acs:fc:::services/s/functions/f"} | more


def scenario(definition, durations, **fields):
    """A number or a function stands for an Activity that takes so long."""
    mocks = {
        name: mock if isinstance(mock, fs.Activity | list) else fs.Activity(duration=mock)
        for name, mock in durations.items()
    }
    return fs.Scenario(definition, activities=mocks, **fields)


def awkward():
    mock = fs.Activity(duration=1, returns={AWKWARD[0]: AWKWARD[2]})
    mocks = {"*": mock, AWKWARD[-1]: fs.Activity(duration=1, error=AWKWARD[0], cause=AWKWARD[0])}
    return scenario(steps(*map(step, AWKWARD)), mocks, workers={AWKWARD[2]: 1}, arrivals=[0, 0, 1])
