"""Ordinary SimPy processes share a world's environment with its flows."""

import pytest
import simpy
from building import flow, task

import fdlsim as fs
from fdlsim.interpreter.decider import FlowDecider
from fdlsim.runtime.blocks import Block
from fdlsim.runtime.world import World


def run_beside(process, log):
    """Run three tasks of 2 s each, which log their ends by SimPy's own clock, beside a process."""

    def answer(call):
        log.append((call.state, world.clock.env.now))
        return {}

    scenario = fs.Scenario(flow(task("A"), task("B"), task("C")), activities={"*": {"duration": 2, "returns": answer}})
    world = World(scenario, shared=True)
    world.begin(0)
    world.clock.env.process(process(world.clock.env))
    runs = world.runs_of(FlowDecider(world, scenario.flow), Block(0, 0, 0, 1), [0], iter([{}]))
    world.expect(iter([1.0]), runs, None)
    world.clock.run()


def test_a_process_and_a_flow_take_turns_in_order_of_time():
    log = []

    def ticker(env):
        while True:
            yield env.timeout(2.5)
            log.append(("tick", env.now))

    run_beside(ticker, log)
    # At 5 s the tick goes first, since it was set at 2.5 s and B's end only at 3 s.
    assert log == [("tick", 2.5), ("A", 3), ("tick", 5), ("B", 5), ("C", 7)]


def test_resources_conditions_and_interrupts_work():
    log = []

    def user(env, resource, name):
        with resource.request() as turn:
            yield turn
            try:
                yield env.timeout(4) & env.timeout(1)
            except simpy.Interrupt:
                name += " interrupted"
            log.append((name, env.now))

    def both(env):
        resource = simpy.Resource(env, 1)
        env.process(user(env, resource, "first"))
        second = env.process(user(env, resource, "second"))
        yield env.timeout(6)
        second.interrupt()

    run_beside(both, log)
    assert log == [("A", 3), ("first", 4), ("B", 5), ("second interrupted", 6), ("C", 7)]


def test_a_bug_in_a_process_is_raised():
    def broken(env):
        yield env.timeout(4)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        run_beside(broken, [])
