"""What does SWF through boto3 cost here, beside moto? Usage: python swf.py [SAGAS]

CPU time, as the median of three alternating rounds. Both sides get the same calls, none of which waits, since moto
really sleeps in an empty poll. Exits 1 if the saga costs more than half of what it does on moto.
"""

import os
import statistics
import sys
import time

import boto3
from moto import mock_aws

from fdlsim import swf
from fdlsim.swf import decisions as d

os.environ |= {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true"}

STAGES = [["Reserve"], ["Charge", "Pack"], ["Ship"]]
DECIDE, WORK = ({"domain": "shop", "taskList": {"name": name}} for name in ("decide", "work"))


def register(client):
    client.register_domain(name="shop", workflowExecutionRetentionPeriodInDays="1")
    client.register_workflow_type(
        domain="shop", name="saga", version="1", defaultTaskList=DECIDE["taskList"], defaultChildPolicy="TERMINATE",
        defaultExecutionStartToCloseTimeout="3600", defaultTaskStartToCloseTimeout="600",
    )  # fmt: skip
    clocks = ("ScheduleToStart", "ScheduleToClose", "StartToClose", "Heartbeat")
    timeouts = {f"defaultTask{clock}Timeout": "600" for clock in clocks}
    for name in (name for stage in STAGES for name in stage):
        client.register_activity_type(domain="shop", name=name, version="1", **timeouts)


def saga(client, workflow_id):
    client.start_workflow_execution(
        domain="shop", workflowId=workflow_id, workflowType={"name": "saga", "version": "1"}
    )
    for stage in [*STAGES, []]:
        decisions = [d.schedule(name, taskList="work") for name in stage] or [d.complete()]
        client.respond_decision_task_completed(
            taskToken=client.poll_for_decision_task(**DECIDE)["taskToken"], decisions=decisions
        )
        for done, _ in enumerate(stage, 1):
            token = client.poll_for_activity_task(**WORK)["taskToken"]
            client.respond_activity_task_completed(taskToken=token, result="{}")
            if done < len(stage):  # the decider hears of one branch, and waits for the other
                client.respond_decision_task_completed(taskToken=client.poll_for_decision_task(**DECIDE)["taskToken"])


def milliseconds_a_saga(client, count):
    register(client)
    saga(client, "warm")
    start = time.process_time()
    for number in range(count):
        saga(client, str(number))
    spent = time.process_time() - start
    closed = client.list_closed_workflow_executions(domain="shop", startTimeFilter={"oldestDate": 0})
    assert [info["closeStatus"] for info in closed["executionInfos"]] == ["COMPLETED"] * min(count + 1, 1000)
    return spent / count * 1000


def one_round(count):
    with mock_aws():
        moto = milliseconds_a_saga(boto3.Session().client("swf", "us-east-1"), count)
    own = milliseconds_a_saga(swf.Service().client(), count)
    with swf.Service().intercept():
        intercepted = milliseconds_a_saga(boto3.Session().client("swf", "us-east-1"), count)
    return moto, own, intercepted


def idle_day():
    def loop(poll, where):
        while True:
            poll(**where)

    with swf.Service() as service:
        client = service.client()
        register(client)
        start = time.process_time()
        service.spawn(loop, client.poll_for_decision_task, DECIDE)
        for _ in range(2):
            service.spawn(loop, client.poll_for_activity_task, WORK)
        service.sleep(86_400)
        return time.process_time() - start


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    moto, own, intercepted = map(statistics.median, zip(*(one_round(count) for _ in range(3)), strict=True))
    print(f"a saga, over {count}: moto {moto:.1f} ms, service.client() {own:.1f} ms ({own / moto:.2f} of it), ", end="")
    print(f"an intercepted client {intercepted:.1f} ms ({intercepted / moto:.2f})")
    print(f"an idle day with three pollers: {idle_day():.1f} s")
    sys.exit(max(own, intercepted) > moto / 2)
