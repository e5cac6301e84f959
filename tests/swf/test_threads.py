"""Blocking code in virtual time, and the interception of other people's clients."""

import contextlib
import queue
import signal
import subprocess
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import boto3
import botocore.client
import botocore.credentials
import pytest
from swf.support import EPOCH, Domain

import fdlsim as fs
from fdlsim import swf
from fdlsim.swf import decisions as d


def test_sleeps_and_clocks_are_virtual_and_are_put_back():
    real, log = time.sleep, []

    def nap(seconds):
        time.sleep(seconds)
        sleep(seconds)
        threading.Event().wait(seconds)
        log.append((time.time() - EPOCH, time.monotonic()))

    with swf.Service() as service:
        service.spawn(nap, 2000)
        service.spawn(nap, seconds=1000)
        service.sleep(6000)
        assert log == [(3000, 3000), (6000, 6000)]
    assert time.sleep is real is sleep


def history_of_a_race(seed):
    with swf.Service(seed=seed) as service:
        shop = Domain(service)

        def worker(name):
            while True:
                if "taskToken" in (task := shop.take(identity=name)):
                    time.sleep(10)
                    shop.finish(task)

        for name in "abc":
            service.spawn(worker, name)
        run = shop.start()
        shop.decide(*[d.schedule("Work", id=str(id)) for id in range(7)])
        service.sleep(200)
        assert shop.last("ActivityTaskCompleted")["at"] == 30
        return run, shop.events()


def test_a_seed_repeats_its_history():
    assert history_of_a_race(1) == history_of_a_race(1) != history_of_a_race(2)


def test_a_workers_own_heartbeat_thread_keeps_its_task_alive(shop):
    def worker():
        task, stop = shop.take(), threading.Event()

        def beat():
            while not stop.wait(4):
                shop.beat(task)

        heart = threading.Thread(target=beat)
        heart.start()
        time.sleep(30)
        stop.set()
        heart.join()
        shop.finish(task)

    shop.start()
    shop.decide(d.schedule("Work", heartbeatTimeout=5))
    shop.service.spawn(worker).result()
    assert shop.last("ActivityTaskCompleted")["at"] == 30


def test_an_exception_reaches_the_test_at_its_time(shop):
    shop.service.spawn(lambda: time.sleep(5) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        shop.poll()
    assert shop.service.now == 5


def test_closing_ends_loops_that_catch_every_exception(shop):
    before, log = threading.enumerate(), []

    def loop():
        try:
            while True:
                with contextlib.suppress(Exception):
                    shop.take()
        finally:
            log.append("ended")

    shop.service.spawn(loop)
    shop.service.sleep(100)
    (thread,) = set(threading.enumerate()) - set(before)
    shop.service.close()
    thread.join(5)
    assert (log, thread.is_alive()) == (["ended"], False)
    with pytest.raises(swf.ServiceError, match="closed"):
        shop.take()


def test_a_busy_loop_is_reported_though_it_swallows_errors(shop):
    def loop():
        while True:
            with contextlib.suppress(Exception):
                shop.client.describe_domain(name="typo")

    shop.service.spawn(loop)
    with pytest.raises(swf.ServiceError, match="DescribeDomain was called 1,000 times"):
        shop.service.sleep(1)


def test_a_thread_that_blocks_in_real_time_is_reported():
    lock = threading.Lock()
    with lock, swf.Service(patience=0.05) as service:
        service.spawn(lambda: lock.acquire())
        with pytest.raises(swf.ServiceError, match="neither slept nor called"):
            service.sleep(1)


def test_waiting_for_runs_has_an_end(shop):
    shop.start()
    with pytest.raises(TimeoutError, match="'w'"):
        shop.service.wait(100)
    shop.service.wait()
    assert shop.service.now == 3600


def test_no_client_looks_for_credentials(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "absent")
    monkeypatch.setattr(botocore.credentials.CredentialResolver, "load_credentials", lambda _: pytest.fail("looked"))
    service = swf.Service()
    service.client().register_domain(name="a", workflowExecutionRetentionPeriodInDays="1")
    monkeypatch.delenv("AWS_PROFILE")
    with service.intercept():
        assert boto3.Session().client("swf").describe_domain(name="a")["domainInfo"]["name"] == "a"


def test_earlier_clients_are_served_by_the_innermost_service_and_only_meanwhile(shop):
    early, call = boto3.Session().client("swf", "eu-west-1"), botocore.client.BaseClient._make_api_call

    def count():
        return len(early.list_domains(registrationStatus="REGISTERED")["domainInfos"])

    with shop.service.intercept():
        with swf.Service().intercept():
            assert count() == 0
        assert count() == 1
    assert shop.service.spawn(count).result() == 1
    assert botocore.client.BaseClient._make_api_call is call
    with pytest.raises(pytest.fail.Exception, match="socket"):
        count()


def test_a_garcon_flow_completes_under_the_fixture(swf_service):
    pytest.importorskip("garcon")
    from garcon import activity, decider, runner

    client, tries = boto3.Session().client("swf", "us-east-1"), []

    def charge(context, activity):
        time.sleep(20)
        tries.append(swf_service.now)
        if len(tries) == 1:
            raise RuntimeError("declined")
        return {"paid": True}

    create = activity.create(client, "shop", "order")
    flow = types.SimpleNamespace(client=client, domain="shop", name="order")
    flow.charge = create(name="charge", retry=2, run=runner.Sync(charge))
    flow.ship = create(name="ship", requires=[flow.charge], run=runner.Sync(lambda context, activity: time.sleep(5)))
    deciding = decider.DeciderWorker(flow)

    def decide():
        while deciding.run():
            pass

    swf_service.spawn(decide)
    swf_service.spawn(activity.ActivityWorker(flow).run)
    client.start_workflow_execution(
        domain="shop", workflowId="w", workflowType={"name": "order", "version": "1.0"}, taskList={"name": "order"},
        executionStartToCloseTimeout="3600", taskStartToCloseTimeout="60", childPolicy="TERMINATE", input="{}",
    )  # fmt: skip
    swf_service.wait()
    execution = swf_service.results.execution(0)
    assert (execution.status, execution.duration, tries) == ("Succeeded", 45, [20, 40])


def test_without_boto3_deciders_run_and_the_client_names_its_extra():
    script = """
import sys
sys.modules["boto3"] = sys.modules["botocore"] = None
import fdlsim.swf.plugin
assert not {"numpy", "simpy", "pydantic"} & set(sys.modules)
import fdlsim as fs
import fdlsim as fs
from fdlsim import swf
print(fs.run(swf.Decider(lambda task: [swf.decisions.complete(7)])).output)
swf.Service().client()
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.stdout == "7\n"
    assert 'pip install ".[swf]"' in finished.stderr


def test_a_thread_pool_may_make_calls_but_not_wait(shop):
    def in_a_pool(call):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()

    assert shop.service.spawn(in_a_pool, shop.start).result()["workflowId"] == "w"
    shop.service.spawn(in_a_pool, shop.take)
    with pytest.raises(swf.ServiceError, match="not in lock step"):
        shop.service.sleep(1)


@pytest.mark.parametrize("name", ["time", "monotonic", "perf_counter"])
def test_every_clock_agrees_with_a_sleep(shop, name):
    def measure():
        clocks = getattr(time, name), getattr(time, f"{name}_ns")
        before = [clock() for clock in clocks]
        time.sleep(5)
        return [clock() - then for clock, then in zip(clocks, before, strict=True)]

    assert shop.service.spawn(measure).result() == [5, 5_000_000_000]


def test_a_sleep_imported_under_another_name_is_virtual(shop, monkeypatch):
    module = types.ModuleType("their_worker")
    module.nap = time.sleep
    monkeypatch.setitem(sys.modules, module.__name__, module)
    shop.service.spawn(lambda: module.nap(2)).result()
    assert shop.service.now == 2


def test_a_poller_hands_tasks_to_its_threads_through_a_queue(shop):
    tasks, free = queue.Queue(), threading.Semaphore(2)

    def work():
        while True:
            task = tasks.get()
            time.sleep(100)
            shop.finish(task)
            free.release()

    def poll():
        for _ in range(3):
            threading.Thread(target=work).start()
        while free.acquire():
            task = shop.take()
            tasks.put(task) if "taskToken" in task else free.release()

    shop.start()
    shop.decide(*(d.schedule("Work", id=str(number)) for number in range(5)))
    shop.service.spawn(poll)
    shop.service.sleep(400)
    assert shop.service.results.attempts.ended.tolist() == [100, 100, 200, 200, 300]


def test_a_queues_timeout_is_virtual(shop):
    shop.service.spawn(queue.Queue().get, timeout=3)
    with pytest.raises(queue.Empty):
        shop.service.sleep(10)
    assert shop.service.now == 3


def test_time_stands_still_for_a_pools_job_whose_client_is_served_too(shop):
    def handle(task):
        time.sleep(0.05)  # real, and long enough for an idle poller to use up the run's hour
        boto3.session.Session().client("swf").respond_activity_task_completed(taskToken=task["taskToken"])

    def poll():
        with ThreadPoolExecutor(2) as pool:
            while True:
                if "taskToken" in (task := shop.take()):
                    pool.submit(handle, task)

    shop.start()
    shop.decide(d.schedule("Work", startToCloseTimeout=30))
    shop.service.spawn(poll)
    shop.service.sleep(100)
    assert shop.last("ActivityTaskCompleted")["at"] == 0


def test_a_pools_job_that_never_ends_is_reported():
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool, swf.Service(patience=1) as service:
        service.spawn(lambda: (pool.submit(stop.wait), time.sleep(5)))
        try:
            with pytest.raises(swf.ServiceError, match="a job in a thread pool"):
                service.sleep(10)
        finally:
            stop.set()


def test_waiting_for_a_subprocess_takes_no_virtual_time(shop):
    def run():
        return subprocess.Popen([sys.executable, "-S", "-c", "raise SystemExit(3)"]).wait(timeout=60)

    assert (shop.service.spawn(run).result(), shop.service.now) == (3, 0)


def test_a_thread_of_the_tests_own_cannot_move_the_clock_by_polling(shop):
    def poll():
        with contextlib.suppress(SystemExit):
            shop.take()

    thread = threading.Thread(target=poll)
    thread.start()
    thread.join()
    with pytest.raises(swf.ServiceError, match="not in lock step"):
        shop.service.sleep(1)
    assert shop.service.now == 0


def test_spawn_refuses_a_function_whose_body_would_not_run(shop):
    async def coroutine(): ...

    def generator():
        yield

    for function in (coroutine, generator):
        with pytest.raises(fs.ScenarioError, match="would not run"):
            shop.service.spawn(function)


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def sleeps_on():
    press_ctrl_c()
    while True:
        time.sleep(1)


def spins():
    press_ctrl_c()
    while True:
        pass


def lingers_as_it_is_closed():
    try:
        time.sleep(100)
    finally:
        spins()


@pytest.mark.skipif(sys.platform == "win32", reason="a signal cannot be sent to one thread")
@pytest.mark.parametrize("work", [sleeps_on, spins, lingers_as_it_is_closed])
def test_ctrl_c_leaves_no_thread_and_no_patch(work):
    def serve():
        with swf.Service() as service:
            service.spawn(work)
            service.spawn(lambda: time.sleep(1000))
            service.sleep(10)

    before = set(threading.enumerate()), time.sleep
    with pytest.raises(KeyboardInterrupt):
        serve()
    assert (set(threading.enumerate()), time.sleep) == before
