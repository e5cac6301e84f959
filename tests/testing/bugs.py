"""Flows with a planted bug, each with a mended twin. The least that it takes to show each is worked out by hand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fdl.support import catch, choice, machine, mapped, retry, scope, state, step, stepped, task

import fdlsim as fs
from fdlsim.testing import (
    Faults,
    always_ends,
    at_most_once,
    before,
    compensated,
    ends_within,
    no_expression_error,
    no_unhandled_error,
)

THROTTLED, SERVER, TIMEOUT = "FC.ResourceThrottled", "FC.InternalServerError", "FnF.TaskTimeout"
OK, FAILED = state("Succeed", "Ok"), state("Fail", "Failed", Code="GaveUp", Detail="d")


@dataclass(frozen=True)
class Bug:
    build: Callable[[bool], fs.Scenario]  # given True, the mended twin
    invariant: Callable
    faults: int  # the fewest that show it
    others: int = 0  # the results and orders that must change too
    inputs: tuple = ()  # the simplest, if the scenario's own does not show it
    options: dict = field(default_factory=dict)

    def is_minimal(self, execution):
        sizes = len(execution.faults), len(execution.twists) - len(execution.faults)
        return sizes == (self.faults, self.others) and execution.input in (self.inputs or [execution.scenario.input])


BUGS = {}


def bug(invariant, faults, **more):
    def register(build):
        BUGS[build.__name__] = Bug(build, invariant, faults, **more)
        return build

    return register


def scenario(definition, input=None, **activities):
    return fs.Scenario(fs.loads(definition), input=input, activities={"*": {"duration": 1}, **activities})


def caught(target, *errors):
    return [catch(target, *errors, OutputConstructor={})]


def sending(name, body, **attributes):
    return task(name, Parameters={"resourceArn": "arn", "invocationType": "Sync", "body": body}, **attributes)


def reliable(*tasks):
    return {"faults": dict.fromkeys(tasks, False)}


@bug(at_most_once("Charge"), 1)
def retried_after_commit(mended):
    rule = retry(THROTTLED) if mended else retry(THROTTLED, SERVER)
    return scenario(machine(task("Reserve"), task("Charge", Retry=[rule]), task("Ship")))


@bug(at_most_once("Charge"), 1)
def retried_after_timeout(mended):
    rule = retry(THROTTLED) if mended else retry(THROTTLED, TIMEOUT)
    return scenario(machine(task("Reserve", Timeout=5), task("Charge", Timeout=5, Retry=[rule]), task("Ship")))


@bug(at_most_once("Charge", idempotency_key="key"), 1)
def key_rebuilt_on_each_attempt(mended):
    key = {"key.$": "uuid()"}
    body = {"key.$": "$Input.key"} if mended else key
    return scenario(machine(task("Reserve"), sending("Charge", body, InputConstructor=key, Timeout=5, Retry=[retry()])))


@bug(at_most_once("Charge"), 1)
def container_retry_repeats_a_sibling(mended):
    rules = {"Retry": [retry("CarrierBusy")]}
    branches = [scope(task("Charge")), scope(task("Label", **(rules if mended else {})))]
    return scenario(machine(state("Parallel", "Both", Branches=branches, **({} if mended else rules))))


@bug(compensated("Reserve", "Release"), 1, options=reliable("Release"))
def failure_skips_the_release(mended):
    return scenario(
        machine(
            task("Reserve", Catch=caught("Release")),
            task("Charge", Catch=caught("Release")),
            task("Ship", Catch=caught("Release") if mended else caught("Release", "NoCourier"), Next="Ok"),
            task("Release", Next="Failed"),
            OK,
            FAILED,
        )
    )


@bug(compensated("Charge", "Refund"), 1, options=reliable("Refund"))
def refund_overtakes_late_work(mended):
    charge = task("Charge", Timeout=5, Catch=caught("Settle"), Next="Ok")
    settle = state("Wait", "Settle", Seconds=30 if mended else 1)
    flow = machine(charge, settle, task("Refund", Next="Failed"), OK, FAILED)
    return scenario(flow, Charge={"duration": 1, "killed_after": 30})


@bug(compensated("Charge", "Refund"), 2, options={"faults": {"Refund": Faults(most=1)}})
def refund_is_not_retried(mended):
    return scenario(
        machine(
            task("Charge", Catch=caught("Refund")),
            task("Ship", Catch=caught("Refund"), Next="Ok"),
            task("Refund", Retry=[retry() if mended else retry(THROTTLED)], Next="Failed"),
            OK,
            FAILED,
        )
    )


@bug(at_most_once("Backup"), 2)
def fallback_is_retried_after_commit(mended):
    return scenario(
        machine(
            task("Quote"),
            task("Primary", Catch=caught("Backup"), Next="Ok"),
            task("Backup", Timeout=5, Retry=[retry(THROTTLED) if mended else retry(THROTTLED, TIMEOUT)], Next="Ok"),
            OK,
        )
    )


@bug(no_unhandled_error, 4, options={"faults": Faults(unexpected=False)})
def exhausted_retry_is_not_caught(mended):
    known = ("Declined", THROTTLED) if mended else ("Declined",)
    return scenario(
        machine(
            task("Reserve", Catch=caught("Failed", "OutOfStock")),
            task("Charge", Retry=[retry(THROTTLED)], Catch=caught("Failed", *known)),
            task("Ship", Catch=caught("Failed", "NoCourier"), Next="Ok"),
            OK,
            FAILED,
        )
    )


# Each timeout costs 10 s and its retry waits 1 s. Three of them and a success take 34 s; two and any third, 32 s.
@bug(ends_within(33), 3)
def retries_outlast_the_promise(mended):
    return scenario(machine(task("Fetch", Timeout=10, Retry=[retry(TIMEOUT, times=2 if mended else 5)])))


@bug(before("Review", "Pay"), 0, inputs=({"amount": 1000, "country": "CN", "vip": False},))
def one_amount_slips_through(mended):
    small = "$Input.amount <= 1000" if mended else "$Input.amount < 1000"
    flow = machine(
        choice("Screen", "Size", Failed="$Input.country == 'XX'", Review="$Input.vip == true"),
        choice("Size", "Pay", Review="$Input.amount > 1000", Ok=small),
        task("Review"),
        task("Pay", Next="Ok"),
        OK,
        FAILED,
    )
    return scenario(flow, {"amount": 80, "country": "CN", "vip": False})


@bug(no_expression_error, 0, inputs=({"parts": []},))
def empty_map_has_no_first_item(mended):
    each = state("Map", "Each", ItemsPath="$Input.parts", Processor=scope(task("Encode")))
    first = state("Pass", "First", InputConstructor={"cover.$": "$Input.Items[0]"}, Next="Ok")
    guard = [choice("Any", "Each", Ok="length($Input.parts) == 0")] * mended
    return scenario(machine(*guard, each, first, OK), {"parts": [{"id": 1}, {"id": 2}]})


@bug(ends_within(5), 0, inputs=({"parts": [{"id": k} for k in range(1, 11)]},))
def long_map_runs_one_at_a_time(mended):
    each = state(
        "Map", "Each", ItemsPath="$Input.parts", MaxConcurrency=10 if mended else 1, Processor=scope(task("A"))
    )
    return scenario(machine(each), {"parts": [{"id": 1}, {"id": 2}]})


def discount_stands(execution):
    assert not execution.succeeded or execution.output == {"price": 90}


@bug(discount_stands, 0, others=1)
def race_on_a_global(mended):
    listed = task("List", GlobalConstructor={"price": 100})
    discount = task("Discount", GlobalConstructor={"discounted" if mended else "price": 90})
    report = state("Pass", "Report", InputConstructor={"price.$": "$Global.discounted" if mended else "$Global.price"})
    both = state("Parallel", "Both", Branches=[scope(listed), scope(discount)])
    return scenario(machine(task("Look"), both, report), Discount={"duration": 3})


@bug(before("Charge", "Ship"), 0, others=1)
def shipping_races_the_charge(mended):
    branches = [scope(task("Charge")), scope(task("Pack"), *[task("Ship")] * (not mended))]
    return scenario(machine(state("Parallel", "Both", Branches=branches), *[task("Ship")] * mended))


@bug(always_ends, 1)
def callback_without_a_timeout(mended):
    ask = task("Ask", TaskMode="WaitForCustomCallback", **{"Timeout": 3600} if mended else {})
    return scenario(machine(task("Draft"), ask, task("Pay")), Ask={"callback_delay": 60, "lost": 0.01})


@bug(before("Charge", "Ship"), 0, others=1)
def unknown_verdict_is_shipped(mended):
    route = choice("Route", "Failed" if mended else "Ship", Charge="$Input.Body.verdict == 'accept'")
    route["Branches"].append({"Condition": "$Input.Body.verdict == 'reject'", "Next": "Failed"})
    flow = machine(task("Screen"), route, task("Charge"), task("Ship", Next="Ok"), OK, FAILED)
    return scenario(flow, Screen={"returns": {"verdict": "accept"}})


@bug(at_most_once("Pay", key="id"), 1)
def map_retry_pays_items_again(mended):
    rules = {"Retry": [retry(THROTTLED)]}
    pay = task("Pay", "$Input", **(rules if mended else {}))
    each = state("Map", "Each", ItemsPath="$Input.bills", Processor=scope(pay), **({} if mended else rules))
    return scenario(machine(each), {"bills": [{"id": "a"}, {"id": "b"}, {"id": "c"}]})


@bug(compensated("hotel", "cancelHotel"), 1, options=reliable("cancelHotel", "cancelFlight"))
def step_saga_jumps_too_far(mended):
    def on_error(target):
        return [{"errors": ["FnF.ALL"], "goto": target}]

    return scenario(
        stepped(
            step("task", "flight", catch=on_error("cancelFlight")),
            step("task", "hotel", catch=on_error("cancelHotel" if mended else "cancelFlight")),
            step("task", "car", catch=on_error("cancelHotel"), inputMappings=mapped(trip="$input.trip")),
            step("succeed", "booked"),
            step("task", "cancelHotel"),
            step("task", "cancelFlight"),
            step("fail", "sorry", error="NoTrip"),
        ),
        {"trip": 7},
    )


@bug(at_most_once("Charge"), 1)
def parent_retries_a_child_that_charged(mended):
    child = fs.loads(machine(task("Charge"), task("Receipt", Retry=[retry("MailDown")] * mended), Name="payment"))
    pay = task(
        "Pay",
        Action="FnF:StartExecution",
        TaskMode="WaitForSystemCallback",
        Parameters={"resourceArn": "acs:fnf:::flow/payment"},
        Retry=[retry("MailDown")] * (not mended),
    )
    return scenario(machine(pay), Pay={"flow": child})


@bug(at_most_once("Charge"), 1)
def child_is_started_twice(mended):
    child = fs.loads(machine(task("Charge"), Name="payment"))
    rule = retry(THROTTLED) if mended else retry(THROTTLED, SERVER)
    start = task("Start", Action="FnF:StartExecution", Parameters={"resourceArn": "payment"}, Retry=[rule])
    each = state("Map", "Each", ItemsPath="$Input.orders", Processor=scope(start))
    return scenario(machine(each), {"orders": [{"id": 1}]}, Start={"flow": child})


@bug(compensated("Reserve", "Release"), 1, options=reliable("Reserve", "Release"))
def flow_timeout_skips_the_release(mended):
    ship = task("Ship", Catch=caught("Release"), Next="Ok", **{"Timeout": 20} if mended else {})
    return scenario(machine(task("Reserve"), ship, task("Release", Next="Failed"), OK, FAILED, Timeout=60))


@bug(no_expression_error, 0, others=1)
def recorded_result_lacks_a_field(mended):
    read = state("Pass", "Read", InputConstructor={"b.$": "$Input.Body" if mended else "$Input.Body.a.b"})
    results = [{"value": {"Body": {"a": {"b": 1}}}, "weight": 99}, {"value": {"Body": {}}}]
    return scenario(machine(task("Look"), read), Look={"raw_results": results})


@bug(before("Charge", "Ship"), 0)
def random_refusal_is_shipped(mended):
    route = choice("Route", "Failed" if mended else "Ship", Charge="$Input.Body.s == 'ok'")
    flow = machine(task("Screen"), route, task("Charge"), task("Ship", Next="Ok"), OK, FAILED)
    return scenario(flow, Screen={"returns": lambda call: {"s": "no" if call.rng.random() < 0.3 else "ok"}})


@bug(no_expression_error, 0)
def random_shard_is_out_of_range(mended):
    draw = state("Pass", "Draw", InputConstructor={"k.$": f"randomInt(0, {2 if mended else 3})"})
    route = choice("Route", "Ok", Third="$Input.k == 2")
    return scenario(machine(draw, route, state("Pass", "Third", InputConstructor={"x.$": "$Input.no.such"}), OK))


def order_saga(changes):
    return fs.load_scenario(Path(__file__).parents[2] / "flows/order.scenario.yaml").vary(changes)


@bug(at_most_once("Release"), 2)
def full_saga_releases_twice(mended):
    return order_saga({"states.Release.Retry": [retry(THROTTLED) if mended else retry(THROTTLED, TIMEOUT)]})
