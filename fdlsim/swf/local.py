"""Amazon SWF in this process, in virtual time."""

import inspect
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, Self

import orjson

from fdlsim.common.errors import did_you_mean
from fdlsim.fdl.flow import Flow
from fdlsim.runtime.clock import HORIZON
from fdlsim.runtime.world import World
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.distributions import named_seconds, optional_seconds
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.simulation.api import whole_number
from fdlsim.swf import clients
from fdlsim.swf.deciders import Decider
from fdlsim.swf.decisions import VERSION
from fdlsim.swf.service import operations
from fdlsim.swf.service.coordination import Coordinator
from fdlsim.swf.service.errors import Fault, Members, invalid
from fdlsim.swf.service.flows import FlowRunner
from fdlsim.swf.service.mocking import new_mock
from fdlsim.swf.service.paging import Listing, Pager
from fdlsim.swf.service.polling import PolledHost, ServiceError
from fdlsim.swf.service.quotas import LONGEST_POLL, MOST_REQUEST_BYTES, RATED_DECISIONS, YEAR, Quotas
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, Domain, Type, own_list_activity, run_by
from fdlsim.swf.service.results import ServiceResults
from fdlsim.swf.service.rules import check_name
from fdlsim.swf.threads import virtual_time
from fdlsim.swf.threads.scheduler import Closed, Scheduler, Spawned, Waiter, current_scheduler

if TYPE_CHECKING:
    from fdlsim.results.results import Results

_Arguments = ParamSpec("_Arguments")

_intercepting: list["Service"] = []


def _server() -> clients.Serve | None:
    """Return who serves a client that is not a service's own: the caller's spawner, or the innermost interceptor."""
    scheduler = current_scheduler()
    if scheduler is not None:
        return scheduler.serve
    return _intercepting[-1]._serve if _intercepting else None


_INTERCEPTION = clients.Interception(_server)


def _surround_thread() -> Callable[[], None]:
    _INTERCEPTION.use()
    virtual_time.use()

    def release() -> None:
        virtual_time.release()
        _INTERCEPTION.release()

    return release


class Service:
    """Amazon SWF in this process and in virtual time, for testing deciders and workers that use boto3.

    Time passes only while you sleep, wait or poll. Use it in a ``with`` block, which ends the threads that it spawned.

    Args:
        seed: Fixes run ids, task tokens and the draws of mocked Lambda functions.
        start: The calendar time of second 0, as a datetime or its ISO text. Left out, it is 2025-01-01 in UTC.
        quotas: Its limits, as ``swf.Quotas``. Left out, they are AWS's.
        patience: The real seconds for which a spawned thread may run without a sleep or a call, before
            ``ServiceError`` is raised. Give None to use a debugger.

    Example:
        >>> import fdlsim as fs
        >>> from fdlsim import swf
        >>> flow = fs.loads("{version: v1, type: flow, steps: [{type: wait, name: Pause, duration: 3600}]}")
        >>> with swf.Service() as service:
        ...     client = service.client()
        ...     _ = client.register_domain(name="shop", workflowExecutionRetentionPeriodInDays="7")
        ...     pause = service.register("shop", flow)
        ...     _ = client.start_workflow_execution(domain="shop", workflowId="A7", workflowType=pause)
        ...     service.wait()
        >>> service.now, service.results.execution(0).status
        (3600.0, 'Succeeded')
    """

    def __init__(
        self,
        *,
        seed: int = 0,
        start: datetime | str | None = None,
        quotas: Quotas | None = None,
        patience: float | None = 30,
    ) -> None:
        if not isinstance(quotas, Quotas | None):
            raise ScenarioError(f"quotas: must be an swf.Quotas, not {quotas!r:.60}")
        limited = [*operations.OPERATIONS, *RATED_DECISIONS]
        for name in sorted(quotas.rates.keys() - limited) if quotas else ():
            raise ScenarioError(f"quotas.rates: {name!r} has no rate to limit.{did_you_mean(name, limited)}")
        # The runtime's world needs a scenario, though all that this one holds is the calendar.
        world = World(Scenario(Decider(lambda task: None)).replace(start=start), shared=True)
        world.begin(0)
        self._host = PolledHost(world, quotas or Quotas(), whole_number("seed", seed, 0))
        self._clock, self._pager = world.clock, Pager(world.clock)
        patience = optional_seconds("patience", patience)
        self._scheduler = Scheduler(self._host, patience, _surround_thread, self._serve)
        self._closed = False

    @property
    def now(self) -> float:
        """Virtual seconds since the start."""
        return self._clock.now

    @property
    def date(self) -> datetime:
        """The virtual calendar time, for time filters."""
        return datetime.fromtimestamp(self._host.timestamp(self.now), UTC)

    @property
    def results(self) -> "Results":
        """The tables of every run so far, past retention or not. Take it again to see what has happened since."""
        with self._scheduler.mutex:
            return ServiceResults(self._host)

    def client(self, region: str = clients.REGION) -> Any:
        """Return a real boto3 client that this service answers. It needs no credentials, and opens no socket.

        Args:
            region: The region that the client says it is in. All regions are the same service.
        """
        return clients.new_client(self._serve, region)

    @contextmanager
    def intercept(self) -> Iterator[Self]:
        """Serve every boto3 SWF client in the process, those made earlier too, until the ``with`` block ends.

        Use it where the code under test makes its own clients.
        """
        _INTERCEPTION.use()
        _intercepting.append(self)
        try:
            yield self
        finally:
            _intercepting.remove(self)
            _INTERCEPTION.release()

    def spawn(
        self, function: Callable[_Arguments, Any], /, *arguments: _Arguments.args, **options: _Arguments.kwargs
    ) -> Spawned:
        """Run blocking code, such as a worker's loop, in virtual time, from your next sleep, wait or empty poll on.

        Its sleeps and long polls take virtual time, and any SWF client that it uses is served here. An exception that
        ends it is raised to you.

        Args:
            function: A plain function, and not a coroutine or a generator.
            *arguments: Passed on to the function.
            **options: Passed on to the function by name.

        Returns:
            A ``Spawned``, whose ``result()`` waits for the function's value.

        Example:
            >>> import time
            >>> from fdlsim import swf
            >>> def work(seconds):
            ...     time.sleep(seconds)
            ...     return "done"
            >>> with swf.Service() as service:
            ...     print(service.spawn(work, 300).result(), service.now)
            done 300.0
        """
        self._check_open()
        if not callable(function):
            raise ScenarioError(f"spawn takes a function, not {function!r:.60}. Pass its arguments after it.")
        name = getattr(function, "__qualname__", None) or repr(function)
        lazy = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(test(function) for test in lazy):
            raise ScenarioError(f"spawn takes blocking code. {name} is async or a generator, and would not run.")
        spawned = self._scheduler.admit(partial(function, *arguments, **options), name)
        virtual_time.start_thread(threading.Thread(target=spawned.live, name=name, daemon=True))
        return spawned

    def sleep(self, seconds: float) -> None:
        """Let time pass. It returns before the deadlines of its last instant, so a response made then is in time.

        Args:
            seconds: How many virtual seconds.
        """
        self._check_open()
        self._scheduler.wait(named_seconds("seconds", seconds))

    def wait(self, timeout: float = 86_400) -> None:
        """Let time pass until no run is open.

        Args:
            timeout: The most virtual seconds to wait. Left out, it is a day.

        Raises:
            TimeoutError: If a run is still open by then.
        """
        self._check_open()
        world = self._host.world
        if not self._scheduler.wait(named_seconds("timeout", timeout), lambda: not world.open and not world.children):
            ids = [repr(name) for domain in self._host.domains.values() for name in domain.open]
            raise TimeoutError(f"still open after {timeout:g} virtual seconds: {', '.join(ids)[:500]}")

    def register(
        self,
        domain: str,
        flow: Flow | Decider,
        *,
        version: str = VERSION,
        task_list: str | Mapping[str, str] | None = None,
    ) -> Members:
        """Register an FDL flow or a Python decider as a workflow type, whose decisions the service then makes.

        Each of its tasks becomes an activity type of the same version, for your workers to poll. One that you have
        registered already keeps its own task list and timeouts.

        Args:
            domain: The name of a domain that has been registered.
            flow: A ``Flow`` or a ``Decider``.
            version: The version of the workflow type.
            task_list: One for all its tasks, or a mapping from tasks to lists. Left out, each has a list of its name.

        Returns:
            The ``workflowType`` to start it with.
        """
        if not isinstance(flow, Flow | Decider):
            raise ScenarioError(f"flow: must be a Flow or an swf.Decider, not {flow!r:.60}")
        if not isinstance(version, str) or not version:
            raise ScenarioError(f"version: must be text, such as '1', not {version!r:.60}")
        if not isinstance(task_list, str | Mapping | None):
            raise ScenarioError(f"task_list: must be a name, or a mapping from tasks to names, not {task_list!r:.60}")
        lists = dict.fromkeys(flow.requests, task_list) if isinstance(task_list, str) else dict(task_list or {})
        for name in sorted(lists.keys() - flow.requests.keys()):
            raise ScenarioError(f"task_list: {flow.name!r} has no task {name!r}.{did_you_mean(name, flow.requests)}")
        try:
            with self._scheduler.mutex:
                return self._register(self._host.domain(domain), flow, version, lists)
        except Fault as fault:
            raise ScenarioError(f"cannot register {flow.name!r}: {fault.code}: {fault.message}") from None

    def _register(self, domain: Domain, flow: Flow | Decider, version: str, lists: Mapping[str, str]) -> Members:
        missing = [name for name in flow.requests if (name, version) not in domain.types[ACTIVITY]]
        check_name("version", version)
        for name in missing:  # or no poll could ever name the list
            check_name(f"the task_list of {name!r}", str(lists.get(name, name)))
        activities = [own_list_activity(name, version, lists.get(name), self.now) for name in missing]
        for type in [*self._workflow_types(flow, version), *activities]:
            domain.register(type, self._host.quotas.types)
        return domain.find(WORKFLOW, {"name": flow.name, "version": version}).key

    def _workflow_types(self, flow: Flow | Decider, version: str) -> list[Type]:
        host = self._host
        if isinstance(flow, Flow):
            timeout = min(math.ceil(flow.timeout), YEAR)
            return [run_by(FlowRunner(host, flow, version), version, timeout, "ABANDON", self.now)]
        runners = ((each, Coordinator(host, each.name, each.timeout, each.answer)) for each in flow.family)
        return [run_by(runner, version, each.timeout, each.child_policy, self.now) for each, runner in runners]

    def add_lambda(self, name: str, mock: Activity) -> None:
        """Say what a Lambda function does when a decision schedules it.

        Args:
            name: The function's name.
            mock: An ``Activity`` with its duration, its result and its errors.
        """
        if not isinstance(mock, Activity) or mock.flow is not None:
            raise ScenarioError(f"mock: must be an Activity that starts no flow, not {mock!r:.60}")
        self._host.lambdas[name] = new_mock(self._host.world, name, mock)

    def close(self) -> None:
        """End the spawned threads, and raise any exception of theirs that has not been. Results can still be read."""
        if self._scheduler.own_thread() is not None:
            raise ServiceError("a spawned thread cannot close its own service")
        self._closed = True
        self._scheduler.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        world = self._host.world
        return f"<swf.Service at {self.now:g} s: {len(world.open) + len(world.children):,} open runs>"

    def _check_open(self) -> None:
        spawned = self._scheduler.own_thread()
        if spawned is not None:
            spawned.check()
        if self._closed:
            raise ServiceError("the service is closed")

    def _serve(self, operation: str, body: bytes, region: str) -> tuple[int, bytes]:
        self._check_open()
        try:
            return 200, orjson.dumps(self._respond(operation, body, region))
        except Fault as fault:
            return 400, orjson.dumps({"__type": f"com.amazonaws.swf.base.model#{fault.code}", "message": fault.message})
        except Exception as error:
            spawned = self._scheduler.own_thread()
            if spawned is None:
                raise
            # A worker's loop may catch anything from a call and try again, but this is for the test to see.
            self._scheduler.errors.append(error)
            spawned.ending = True
            raise Closed from None

    def _respond(self, operation: str, body: bytes, region: str) -> Members:
        with self._scheduler.mutex:
            self._scheduler.note_activity(operation, body)
            request = _read(body)
            operations.check(operation, request)
            self._host.spend(operation)
            if request.get("nextPageToken"):
                return self._pager.next(operation, request)
            if operation == "RegisterDomain":
                request["region"] = region
            answer = operations.OPERATIONS[operation](self._host, request)
            self._host.terminate_full()
        if isinstance(answer, operations.LongPoll):
            answer = self._see_through(answer)
        if isinstance(answer, Listing):
            with self._scheduler.mutex:
                return self._pager.first(operation, request, answer)
        return answer or {}

    def _see_through(self, poll: operations.LongPoll) -> Members | Listing:
        waiter = Waiter(self._scheduler)
        poll.wake = waiter.wake
        try:
            if poll.handout is None:
                self._scheduler.check_poller()
                # Last in its instant, so that it takes a task that even a deadline makes ready just then.
                self._scheduler.wait(LONGEST_POLL, waiter=waiter, rank=HORIZON)
        finally:
            with self._scheduler.mutex:
                poll.leave()
        return poll.response()


def _read(body: bytes) -> Members:
    if len(body) > MOST_REQUEST_BYTES:
        raise invalid(f"The request has {len(body):,} bytes, and may have {MOST_REQUEST_BYTES:,}")
    try:
        request: Members = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise Fault("SerializationException", str(error)) from None
    return request
