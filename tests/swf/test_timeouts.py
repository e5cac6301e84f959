import pytest
from swf.support import EPOCH, attributes, fault

from fdlsim.swf import decisions as d


def test_the_eleven_events_of_the_guides_sample(shop):
    sleep = shop.service.sleep
    shop.start()
    sleep(150)
    shop.poll()
    sleep(2158 - 150)
    task = shop.poll()
    assert task["previousStartedEventId"] == 0
    sleep(2263 - 2158)
    shop.respond(task, d.schedule("Work", scheduleToStartTimeout=300, heartbeatTimeout=120))
    sleep(5000)
    assert [(event["eventTimestamp"].timestamp() - EPOCH, event["eventType"]) for event in shop.events()] == [
        (0, "WorkflowExecutionStarted"),
        (0, "DecisionTaskScheduled"),
        (150, "DecisionTaskStarted"),
        (750, "DecisionTaskTimedOut"),
        (750, "DecisionTaskScheduled"),
        (2158, "DecisionTaskStarted"),
        (2263, "DecisionTaskCompleted"),
        (2263, "ActivityTaskScheduled"),
        (2563, "ActivityTaskTimedOut"),
        (2563, "DecisionTaskScheduled"),
        (3600, "WorkflowExecutionTimedOut"),
    ]
    timed_out = {"timeoutType": "SCHEDULE_TO_START", "scheduledEventId": 8, "startedEventId": 0, "at": 2563}
    assert (shop.last("ActivityTaskTimedOut"), shop.status()) == (timed_out, "TIMED_OUT")


@pytest.mark.parametrize(
    ("timeouts", "kind", "at"),
    [
        ({"startToCloseTimeout": 20}, "START_TO_CLOSE", 30),
        ({"scheduleToCloseTimeout": 20}, "SCHEDULE_TO_CLOSE", 20),
        ({"heartbeatTimeout": 8}, "HEARTBEAT", 23),
        ({"scheduleToCloseTimeout": 23, "startToCloseTimeout": 13, "heartbeatTimeout": 8}, "SCHEDULE_TO_CLOSE", 23),
    ],
)
def test_an_activity_taken_at_10_that_beats_at_15(shop, timeouts, kind, at):
    shop.start()
    shop.decide(d.schedule("Work", **timeouts))
    shop.service.sleep(10)
    task = shop.take()
    shop.service.sleep(5)
    shop.beat(task, details="half")
    shop.service.sleep(100)
    assert shop.last("ActivityTaskTimedOut").items() >= {"timeoutType": kind, "at": at, "details": "half"}.items()
    for late in (shop.beat, shop.finish):
        with fault("UnknownResourceFault", "Unknown activity, scheduledEventId = 5"):
            late(task)
    assert shop.types(after=6) == ["ActivityTaskTimedOut", "DecisionTaskScheduled"]
    (row,) = shop.service.results.attempts.itertuples()
    assert (row.outcome, row.ended, row.work_ended, row.took_effect) == ("TimedOut", at, 115, True)


@pytest.mark.parametrize("seconds", [0, 7])
def test_schedule_to_close_strikes_in_the_queue(shop, seconds):
    shop.start()
    shop.decide(d.schedule("Work", scheduleToCloseTimeout=seconds))
    shop.service.sleep(10)
    assert shop.last("ActivityTaskTimedOut").items() >= {"timeoutType": "SCHEDULE_TO_CLOSE", "at": seconds}.items()
    assert "taskToken" not in shop.take()


def test_calls_exactly_at_a_deadline_are_in_time_and_are_flagged(shop):
    shop.start()
    shop.decide(d.schedule("Work", scheduleToStartTimeout=1, startToCloseTimeout=1))
    shop.service.sleep(1)
    task = shop.take()
    for _ in range(10):
        shop.service.sleep(0.1)
    shop.finish(task)
    assert shop.last("ActivityTaskCompleted")["at"] == 2
    assert shop.service.results.notes[0].startswith("2 of the calls came exactly at a task's deadline")


def test_a_late_decider_is_refused_and_one_new_task_follows(shop):
    shop.start()
    task = shop.poll()
    shop.signal_workflow_execution(workflowId="w", signalName="s")
    assert shop.describe()["openCounts"]["openDecisionTasks"] == 1
    shop.service.sleep(601)
    with fault("UnknownResourceFault", "Unknown decision task, scheduledEventId = 2"):
        shop.respond(task)
    assert shop.poll()["startedEventId"] == 7
    assert shop.types(after=4) == ["DecisionTaskScheduled", "DecisionTaskTimedOut", "DecisionTaskStarted"]


def test_redirected_decision_tasks_return_when_one_times_out(shop):
    shop.start()
    shop.respond(shop.poll(), d.start_timer("t", 1), taskList={"name": "sticky"}, taskListScheduleToStartTimeout="5")
    shop.decide(d.start_timer("t", 1), on="sticky")
    assert "taskToken" in shop.poll()
    assert shop.last("DecisionTaskTimedOut").items() >= {"timeoutType": "SCHEDULE_TO_START", "at": 7}.items()


def test_a_closed_run_takes_no_answers_and_hands_out_no_tasks(shop):
    shop.start(executionStartToCloseTimeout="10")
    shop.decide(d.schedule("Work", id="a", startToCloseTimeout=10), d.schedule("Work", id="b"), d.start_timer("t", 20))
    task = shop.take()
    shop.service.sleep(30)
    with fault("UnknownResourceFault", "Unknown execution"):
        shop.finish(task)
    assert "taskToken" not in shop.take()
    assert shop.types()[-2:] == ["ActivityTaskStarted", "WorkflowExecutionTimedOut"]
    assert shop.describe()["openCounts"]["openActivityTasks"] == 2


def test_deadlines_of_one_instant_go_by_kind_of_clock_and_then_by_event_id(shop):
    shop.start()
    shop.decide(
        d.schedule("Work", id="5", heartbeatTimeout=10),
        d.schedule("Work", id="6", startToCloseTimeout=10, taskList="later"),
        d.schedule("Work", id="7", startToCloseTimeout=10),
        d.schedule("Work", id="8", scheduleToCloseTimeout=10),
        d.schedule("Work", id="9", scheduleToStartTimeout=10, taskList="nobody"),
    )
    for task_list in ("work", "work", "work", "later"):
        shop.take(task_list)
    shop.service.sleep(11)
    expired = [attributes(event) for event in shop.events() if event["eventType"] == "ActivityTaskTimedOut"]
    assert [each["scheduledEventId"] for each in expired] == [9, 8, 6, 7, 5]
