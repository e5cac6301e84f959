"""What all the flows in one world share: the clock, everything that has a limit, and the faults."""

from typing import Any

from fdlsim.runtime.attempts import Capacity
from fdlsim.runtime.buckets import TokenBucket
from fdlsim.runtime.clock import NEVER, Clock
from fdlsim.runtime.disruptions import Disruptions
from fdlsim.runtime.functions import Account, Instances
from fdlsim.runtime.journal import Window
from fdlsim.runtime.rate_limits import RateLimiter
from fdlsim.runtime.task_lists import TaskList
from fdlsim.scenario.consistency import check_rate_limits
from fdlsim.scenario.scenario import Scenario


class Facilities:
    """Those of one scenario, which its background flows use too.

    Attributes:
        functions: Those that have limits. Where the account's quota is stated, that is every one.
        transitions, starts: The account's quotas of them, if those are enforced.
        running: How many executions are under way, children included.
        resources: What the scenario's ``world`` function has built.
    """

    def __init__(self, scenario: Scenario, touched: set[int], windows: list[Window] | None) -> None:
        """The positions of the faults that strike are added to ``touched``, and their times to ``windows``."""
        check_rate_limits(scenario)
        self.clock = Clock()
        self.task_lists = {name: TaskList(name, pool.queue, pool.overflow) for name, pool in scenario.pools.items()}
        self.capacities: dict[str, Capacity] = dict(self.task_lists)
        self.disruptions = Disruptions(scenario, self.clock, self.task_lists, touched, windows)
        self.rate_limiters = {name: RateLimiter(name, limit) for name, limit in scenario.all_rate_limits.items()}

        quotas, functions = scenario.quotas, scenario.all_functions
        reserved = sum(function.reserved for function in functions.values())
        account = Account(NEVER if quotas.instances is None else quotas.instances - reserved)
        self.functions = {name: Instances(name, function, account) for name, function in functions.items()}
        self.transitions = TokenBucket(quotas.transitions_per_second) if quotas.enforce else None
        self.starts = TokenBucket(quotas.start_rate(scenario.flow.mode == "Express")) if quotas.enforce else None
        self.most_running = quotas.running_executions
        self.running = 0

        self._build_resources: Any = scenario.world
        self.resources: object = None

    def begin(self, key: int) -> None:
        """Go to second 0, with recurring faults drawn from ``key``."""
        self.clock.rewind()
        self.disruptions.begin(key)
        for function in self.functions.values():
            function.reset()
        for limiter in self.rate_limiters.values():
            limiter.reset()
        if self.transitions is not None and self.starts is not None:
            self.transitions.reset()
            self.starts.reset()
        if self._build_resources is not None:
            self.resources = self._build_resources(self.clock.env)
