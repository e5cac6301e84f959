"""ratio.py's measure on flows that it does not hold. Usage: python variety.py [WORKLOAD ...]

Each workload is a scenario and an expert's hand-written model, which does only what the timing needs: it builds no
payloads, checks no quotas and keeps no history.
"""

import sys
import warnings
from math import inf, log
from random import expovariate, lognormvariate, random

import handwritten
import numpy as np
import pandas as pd
import simpy
import workloads as w
from ratio import speedup

import fdlsim as fs

WORKLOADS = {}


def workload(n):
    def register(function):
        WORKLOADS[function.__name__] = (*function(), n)

    return register


def alone(process):
    return lambda n: handwritten.independent(process, n)


def together(env, process, n, rate, rows):
    def arrivals():
        for execution in range(n):
            yield env.timeout(expovariate(rate))
            env.process(process(execution))

    env.process(arrivals())
    env.run()
    return pd.DataFrame(rows, columns=handwritten.COLUMNS)


@workload(5000)
def polling():
    def process(env, execution, rows):
        yield from handwritten.task(env, execution, rows, "Submit", log(0.3), 0.3)
        ready = env.now + lognormvariate(log(60), 0.3)
        while env.now < ready:
            yield env.timeout(5)
            yield from handwritten.task(env, execution, rows, "Poll", log(0.1), 0.3)

    def scenario():
        done = [{"Condition": '$Input.Body.status == "done"', "Next": "Done"}]
        states = [
            w.task("Submit", Next="Pause"),
            {"Type": "Wait", "Name": "Pause", "Seconds": 5, "Next": "Poll"},
            w.task("Poll", Next="Ended"),
            {"Type": "Choice", "Name": "Ended", "Branches": done, "Default": "Pause"},
            {"Type": "Succeed", "Name": "Done"},
        ]
        answers = {"pending": {"status": "running"}, "done": {"status": "done"}}
        job = fs.Job(started_by="Submit", duration=fs.lognormal(median=60, sigma=0.3), **answers)
        poll = fs.Activity(duration=fs.lognormal(median=0.1, sigma=0.3), job=job)
        return fs.Scenario(w.flow(*states), activities={"Submit": w.lognormal(0.3, 0.3), "Poll": poll})

    return alone(process), scenario


@workload(3000)
def nested():
    def process(env, execution, rows, depth=4):
        if not depth:
            yield from handwritten.task(env, execution, rows, "Leaf", 0.0, 0.5)
            return
        yield env.all_of([env.process(process(env, execution, rows, depth - 1)) for _ in range(2)])

    def tree(name):
        if len(name) == 5:
            return w.task(name, End=True)
        return {
            "Type": "Parallel",
            "Name": name,
            "Branches": [w.scope(tree(name + side)) for side in "LR"],
            "End": True,
        }

    return alone(process), lambda: fs.Scenario(w.flow(tree("N")), activities={"*": w.lognormal(1, 0.5)})


def five_steps(step=lambda data: data, first=dict):
    def process(env, execution, rows):
        data = first()
        for state in "ABCDE":
            yield from handwritten.task(env, execution, rows, state, 0.0, 0.5)
            data = step(data)

    return alone(process)


def five_states(**attributes):
    steps = [w.task(name, Next=following, **attributes) for name, following in zip("ABCD", "BCDE", strict=True)]
    return *steps, w.task("E", End=True, **attributes)


def five_tasks(**attributes):
    return w.flow(*five_states(**attributes))


@workload(10_000)
def expressions():
    order = {"id": 7, "tags": ["a", "b"], "count": 0}
    shaped = {
        "id.$": "$Input.id",
        "tags.$": "$Input.tags",
        "count.$": "intAdd($Input.count, length($Input.tags))",
        "key.$": 'format("{}/{}", $Input.id, $Input.count)',
        "urgent.$": '"a" in $Input.tags && $Input.count > 3',
    }

    def step(data):
        tags, count = data["tags"], data["count"]
        key, urgent = f"{data['id']}/{count}", "a" in tags and count > 3
        return {"id": data["id"], "tags": tags, "count": count + len(tags), "key": key, "urgent": urgent}

    def scenario():
        return fs.Scenario(five_tasks(OutputConstructor=shaped), input=order, activities={"*": w.lognormal(1, 0.5)})

    return five_steps(step, order.copy), scenario


@workload(5000)
def large_payloads():
    data = {"rows": [{"id": k, "name": f"row number {k}"} for k in range(1700)]}  # 60 KiB

    def scenario():
        carried = five_tasks(OutputConstructor={"rows.$": "$Input.rows", "ok.$": "$Output.Body.ok"})
        return fs.Scenario(carried, input=data, activities={"*": w.lognormal(1, 0.5)})

    return five_steps(lambda data: {"rows": data["rows"], "ok": True}, data.copy), scenario


@workload(10_000)
def functions():
    def scenario():
        mock = w.lognormal(1, 0.5, lambda call: {"count": call.input["Body"]["count"] + 1})
        return fs.Scenario(five_tasks(), input={"Body": {"count": 0}}, activities={"*": mock})

    return five_steps(lambda data: {"count": data["count"] + 1}, lambda: {"count": 0}), scenario


@workload(5)
def distributed():
    def item(env, execution, rows, slots):
        with slots.request() as slot:
            yield slot
            yield from handwritten.task(env, execution, rows, "Work", 0.0, 0.5, 10, 0.01, 3)

    def process(env, execution, rows):
        slots = simpy.Resource(env, 100)
        yield env.all_of([env.process(item(env, execution, rows, slots)) for _ in range(10_000)])

    def scenario():
        each = {"Type": "Map", "Name": "Each", "ItemReader": {"SourceType": "OSS_CSV"}, "End": True}
        each |= {"ProcessorConfig": {"ExecutionMode": "Standard"}, "OutputConstructor": {}}
        each["Processor"] = w.scope(w.task("Work", Timeout=10, Retry=w.retry(3), End=True))
        mocks = {
            "Each": {"returns": [{"n": n} for n in range(10_000)]},
            "Work": w.lognormal(1, 0.5, errors={"E": 0.01}),
        }
        return fs.Scenario(w.flow(each), activities=mocks)

    return alone(process), scenario


@workload(10_000)
def steps():
    def scenario():
        tasks = [{"type": "task", "name": name, "resourceArn": "acs:fc:::services/s/functions/f"} for name in "ABCDE"]
        return fs.Scenario(
            fs.loads({"version": "v1", "type": "flow", "steps": tasks}), activities={"*": w.lognormal(1, 0.5)}
        )

    return five_steps(), scenario


@workload(30_000)
def troubled():
    """A busy pool, with an outage, crashes that a heartbeat notices, a timeout that covers the queue, and retries."""

    def model(n):
        env, rows = simpy.Environment(), []
        pool = simpy.Resource(env, 14)

        def hold(request, seconds):
            yield env.timeout(seconds)
            pool.release(request)

        def process(execution):
            for attempt in range(1, 4):
                scheduled, request = env.now, pool.request()
                if not request.triggered:
                    yield request | env.timeout(6)
                started, outcome = env.now if request.triggered else inf, "TimedOut"
                if request.triggered:
                    work, crashes = expovariate(1.0), random() < 0.01
                    life = work * random() if crashes else work
                    noticed = min(life // 1 + 2 if crashes else work, scheduled + 6 - started)
                    if noticed == work:
                        yield env.timeout(work)
                        pool.release(request)
                        outcome = "Failed" if 1000 <= started < 1005 else "Succeeded"
                    else:
                        env.process(hold(request, life + 5 * crashes))
                        yield env.timeout(noticed)
                else:
                    request.cancel()
                rows.append((execution, "Work", attempt, scheduled, started, env.now, outcome))
                if outcome == "Succeeded":
                    return
                yield env.timeout(2.0 ** (attempt - 1))

        return together(env, process, n, 8.0, rows)

    def scenario():
        work = fs.Activity(
            duration=fs.exponential(mean=1), crash=0.01, restart_after=5, heartbeat_every=1, timeouts={"heartbeat": 2}
        )
        return fs.Scenario(
            w.flow(w.task("Work", Timeout=6, Retry=w.retry(2), End=True)),
            activities={"Work": work},
            workers={"Work": 14},
            arrivals=fs.poisson(rate=8),
            faults=[fs.Outage("Work", start=1000, duration=5, error="Down")],
        )

    return model, scenario


@workload(10_000)
def drawn_inputs():
    """Each execution's input comes from a function of a NumPy generator, and a Choice reads it."""
    rng = np.random.default_rng(0)

    def order(rng):
        return {"amount": rng.random() * 100}

    def process(env, execution, rows):
        for state in "ABCDE" if order(rng)["amount"] > 20 else "BCDE":
            yield from handwritten.task(env, execution, rows, state, 0.0, 0.5)

    def scenario():
        large = [{"Condition": "$Input.amount > 20", "Next": "A"}]
        choice = {"Type": "Choice", "Name": "Large", "Branches": large, "Default": "B"}
        return fs.Scenario(w.flow(choice, *five_states()), input=order, activities={"*": w.lognormal(1, 0.5)})

    return alone(process), scenario


@workload(10_000)
def drawn_results():
    """Every mock is a function that draws from call.rng, so no two answers are the same."""
    rng = np.random.default_rng(0)

    def scenario():
        return fs.Scenario(
            five_tasks(), activities={"*": w.lognormal(1, 0.5, lambda call: {"score": call.rng.random()})}
        )

    return five_steps(lambda data: {"score": rng.random()}), scenario


@workload(10_000)
def retries():
    """Three attempts in ten fail, and one in ten times out."""

    def process(env, execution, rows):
        for state in "ABCDE":
            if not (yield from handwritten.task(env, execution, rows, state, 0.0, 0.55, 2, 0.3, 4)):
                return

    def scenario():
        mock = w.lognormal(1, 0.55, errors={"Busy": 0.3})
        return fs.Scenario(five_tasks(Timeout=2, Retry=w.retry(4)), activities={"*": mock})

    return alone(process), scenario


@workload(80_000)
def queue_with_timeouts():
    """Three pools at 85% load, whose tasks have a timeout that covers the queue."""

    def model(n):
        env, rows = simpy.Environment(), []
        pools = [(state, simpy.Resource(env, 10)) for state in "ABC"]

        def hold(pool, request, seconds):
            yield env.timeout(seconds)
            pool.release(request)

        def process(execution):
            for state, pool in pools:
                scheduled, request = env.now, pool.request()
                if not request.triggered:
                    yield request | env.timeout(10)
                started, work = env.now, expovariate(1.0)
                in_time = request.triggered and started + work <= scheduled + 10
                if in_time:
                    yield env.timeout(work)
                    pool.release(request)
                elif request.triggered:
                    env.process(hold(pool, request, work))
                    yield env.timeout(scheduled + 10 - started)
                else:
                    request.cancel()
                rows.append((execution, state, 1, scheduled, started, env.now, "Succeeded" if in_time else "TimedOut"))
                if not in_time:
                    return

        return together(env, process, n, 8.5, rows)

    def scenario():
        states = w.task("A", Timeout=10, Next="B"), w.task("B", Timeout=10, Next="C"), w.task("C", Timeout=10, End=True)
        mock = fs.Activity(duration=fs.exponential(mean=1))
        return fs.Scenario(
            w.flow(*states), activities={"*": mock}, workers=dict.fromkeys("ABC", 10), arrivals=fs.poisson(rate=8.5)
        )

    return model, scenario


@workload(10_000)
def overhead():
    """The service takes 20 ms to decide each transition."""

    def process(env, execution, rows):
        for state in "ABCDE":
            yield env.timeout(0.02)
            yield from handwritten.task(env, execution, rows, state, 0.0, 0.5)

    return alone(process), lambda: fs.Scenario(
        five_tasks(), activities={"*": w.lognormal(1, 0.5)}, deciders={"latency": 0.02}
    )


@workload(10_000)
def callbacks():
    """Every task sends its token, and is called back some time after its work."""

    def process(env, execution, rows):
        for state in "ABCDE":
            started = env.now
            yield env.timeout(lognormvariate(0.0, 0.5) + expovariate(0.1))
            rows.append((execution, state, 1, started, started, env.now, "Succeeded"))

    def scenario():
        sent = {"queueName": "approvals", "message": {"token.$": "$Context.Current.TaskToken"}}
        flow = five_tasks(Action="MNS:SendMessage", TaskMode="WaitForCustomCallback", Parameters=sent)
        return fs.Scenario(flow, activities={"*": w.lognormal(1, 0.5, callback_delay=fs.exponential(mean=10))})

    return alone(process), scenario


@workload(10_000)
def duration_functions():
    """Every duration is a function of the task's input."""

    def process(env, execution, rows):
        data = {"bytes": 2000}
        for state in "ABCDE":
            started = env.now
            yield env.timeout(data["bytes"] / 1000)
            rows.append((execution, state, 1, started, started, env.now, "Succeeded"))

    def scenario():
        mock = fs.Activity(duration=lambda call: call.input["Body"]["bytes"] / 1000, returns={"bytes": 2000})
        return fs.Scenario(five_tasks(), input={"Body": {"bytes": 2000}}, activities={"*": mock})

    return alone(process), scenario


@workload(5000)
def child_flows():
    """One task, which waits for a child flow of five."""

    def child(env, execution, rows):
        for state in "ABCDE":
            yield from handwritten.task(env, execution, rows, state, 0.0, 0.5)

    def process(env, execution, rows):
        yield env.process(child(env, execution, rows))
        rows.append((~execution, "Start", 1, 0.0, 0.0, env.now, "Succeeded"))

    def scenario():
        asked = {"resourceArn": "acs:fnf:::flow/child", "input.$": "$Input"}
        start = w.task(
            "Start", Action="FNF:StartExecution", TaskMode="WaitForSystemCallback", Parameters=asked, End=True
        )
        return fs.Scenario(w.flow(start), activities={"Start": {"flow": five_tasks()}, "*": w.lognormal(1, 0.5)})

    return alone(process), scenario


@workload(10_000)
def scripts():
    """Each task fails once and then succeeds."""

    def process(env, execution, rows):
        for state in "ABCDE":
            yield from handwritten.task(env, execution, rows, state, 0.0, 0.5)
            yield env.timeout(1)
            yield from handwritten.task(env, execution, rows, state, 0.0, 0.5)

    def scenario():
        script = [fs.Activity(duration=fs.lognormal(median=1, sigma=0.5), error="Busy"), w.lognormal(1, 0.5)]
        return fs.Scenario(five_tasks(Retry=w.retry(1)), activities={"*": script})

    return alone(process), scenario


def with_inputs(name, suffix, inputs, n):
    """The same workload on so many different inputs. Shaped data is reused only where an input comes round again."""
    model, build, _ = WORKLOADS[name]
    scenario = build()
    varied = scenario.replace(input=[scenario.input | {"id": number} for number in range(inputs)])
    WORKLOADS[f"{name}_{suffix}"] = model, lambda: varied, n


with_inputs("expressions", "varied", 100, 10_000)
with_inputs("expressions", "unique", 10_000, 10_000)
with_inputs("large_payloads", "varied", 100, 2000)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.FlowWarning)
    print(", ".join(f"{name} {speedup(*WORKLOADS[name]):.2f}x" for name in sys.argv[1:] or WORKLOADS))
