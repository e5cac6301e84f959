"""Whatever deciders and workers do, histories stay well formed and agree with the tables."""

import contextlib
import random

import pytest
from botocore.exceptions import ClientError
from swf.support import attributes

import fdlsim as fs
from fdlsim.swf import decisions as d


def any_decisions(rng):
    id, run = rng.choice("ab"), rng.choice("wxyz")
    timeout = rng.choice(["scheduleToStart", "scheduleToClose", "startToClose", "heartbeat"]) + "Timeout"
    choices = [
        *[d.schedule("Work", id=id, **{timeout: rng.randrange(90)})] * 3,
        *(d.cancel_activity(id), d.start_timer(id, rng.randrange(50)), d.cancel_timer(id), d.marker(id)),
        *(d.signal(run, "s"), d.cancel_external(run), d.schedule_lambda("f", id=id, startToCloseTimeout=9)),
        d.start_child("flow", run, childPolicy=rng.choice(["TERMINATE", "REQUEST_CANCEL"])),
    ]
    closing = rng.choice([d.complete(), d.fail(), d.cancel(), d.continue_as_new(lambdaRole="r")])
    return rng.choices(choices, k=rng.randrange(5)) + [closing] * (rng.random() < 0.15)


@pytest.mark.parametrize("seed", range(12))
def test_random_use(make, seed):
    rng, shop = random.Random(seed), make(events=25_000 if seed % 2 else 20 + seed)
    shop.service.add_lambda("f", fs.Activity(duration=fs.exponential(mean=9)))
    decisions, tasks = [], []
    moves = [
        lambda: shop.start(rng.choice("wx"), lambdaRole="r", taskStartToCloseTimeout="200"),
        *[lambda: decisions.append(shop.poll()), lambda: shop.respond(decisions.pop(), *any_decisions(rng))] * 4,
        *(lambda: tasks.append(shop.take()), lambda: shop.finish(tasks.pop()), lambda: shop.beat(tasks[-1])),
        lambda: shop.terminate_workflow_execution(workflowId=rng.choice("wxyzabc")),
        lambda: shop.service.sleep(rng.randrange(30)),
        lambda: shop.service.results,
    ]
    for _ in range(200):
        with contextlib.suppress(ClientError, LookupError):
            rng.choice(moves)()
    shop.service.wait()

    results, scheduled = shop.service.results, 0
    for run in results.executions.itertuples():
        shop.runs["any"] = {"workflowId": run.workflow_id, "runId": run.run_id}
        events, types = shop.events("any"), shop.types("any")
        assert [event["eventId"] for event in events] == list(range(1, len(events) + 1))
        assert types == results.events.query(f"execution == {run.execution}")["type"].tolist()
        word = {"Succeeded": "Completed", "Stopped": "Terminated"}.get(run.status, run.status)
        assert types.index(f"WorkflowExecution{word}") == len(types) - 1
        waiting = started = 0
        for event, type in zip(events, types, strict=True):
            waiting += (type == "DecisionTaskScheduled") - (type == "DecisionTaskStarted")
            started += (type == "DecisionTaskStarted") - (type in ("DecisionTaskCompleted", "DecisionTaskTimedOut"))
            assert {waiting, started} <= {0, 1}
            if "scheduledEventId" in attributes(event):
                assert types[attributes(event)["scheduledEventId"] - 1].endswith("Scheduled")
        scheduled += types.count("ActivityTaskScheduled") + types.count("LambdaFunctionScheduled")
        scheduled -= types.count("StartLambdaFunctionFailed")
    assert len(results.attempts) == scheduled > 0
