"""The compiler for the step dialect, ``type: flow``."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

from fdlsim.common.values import Json, show
from fdlsim.expressions import compiler, tree
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.fdl import attributes, integrations, mappings, maps, model, rules
from fdlsim.fdl.attributes import STEP_FOREIGN
from fdlsim.fdl.fields import Fields
from fdlsim.fdl.model import Mode, Scope, State, TaskMode

DIALECT = model.Dialect(
    name="steps",
    accumulates=True,
    data_limit=32 * 1024,
    size_error="FnF.RuntimeError",
    events_error="FnF.RuntimeError",
    timeout_key="timeoutSeconds",
)
LONGEST_WAIT = 2 * 86400
MOST_BRANCHES = 100
MOST_AT_ONCE = 100
_PATTERNS: Mapping[str, TaskMode] = {
    "requestResponse": "RequestComplete",
    "sync": "WaitForSystemCallback",
    "waitForCallback": "WaitForCustomCallback",
}
# The parameter that holds what the receiver gets. A function's event has one only where it carries a fresh token.
_PAYLOAD_KEYS = {"FC": "Event", "FNF": "Input", "MNS": "MessageBody"}
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)")
_EMPTY = compiler.constant({})


def compile_flow(flow: Fields, mode: Mode) -> rules.Compiled:
    flow.allow(attributes.STEP_FLOW, STEP_FOREIGN)
    flow.require("version", "type", "steps")
    flow.one_of("version", ["v1", "v1beta1", "v1.0"])
    flow.one_of("type", ["flow"])
    if flow.value.get("steps") == []:
        flow.refuse("steps", "a flow needs at least one step.")
    return rules.Compiled(
        name=rules.flow_name(flow, "name"),
        root=_Compiler(flow, mode).scope(flow),
        timeout=rules.flow_timeout(flow, "timeoutSeconds", mode),
        shape_input=mappings.mappings(flow, "inputMappings", "", tree.SCOPE_INPUT, _EMPTY.tree),
        shape_output=mappings.mappings(flow, "outputMappings", "", tree.INPUT, tree.OUTPUT),
    )


class _Compiler:
    def __init__(self, flow: Fields, mode: Mode) -> None:
        self.flow, self.mode = flow, mode
        self.seen: dict[str, Fields] = {}

    @cached_property
    def everywhere(self) -> Collection[str]:
        return rules.all_names(self.flow.value, "steps", "name")

    def goto(self, fields: Fields, siblings: Collection[str]) -> str | None:
        return fields.target("goto", siblings, self.everywhere) if "goto" in fields else None

    def scope(self, fields: Fields) -> Scope:
        entries = fields.mappings("steps")
        names = rules.declared_names(entries, "name", "step")
        siblings = dict.fromkeys(names)
        states: dict[str, State] = {}
        for name, following, entry in zip(names, [*names[1:], None], entries, strict=False):
            if name and name in states:
                entry.error(f"has the name of its sibling on line {states[name].place.line}. Rename one.", "name")
            elif name and (first := self.seen.setdefault(name, entry)) is not entry:
                line = first.place("name").line
                entry.warn(f"has the name of the step on line {line}, so mocks and settings apply to both.", "name")
            if state := self.step(entry, name, following, siblings):
                states[name] = state
        return Scope(names[0] if names else None, states)

    def step(self, fields: Fields, name: str, following: str | None, siblings: Collection[str]) -> State | None:
        fields.require("type")
        if fields.value.get("type") == "loop":
            fields.refuse("type", "Alibaba documents no such step. Loop with a choice and goto.")
            return None
        kind = fields.one_of("type", attributes.STEPS)
        if kind is None:
            return None
        fields.allow(attributes.STEPS[kind], STEP_FOREIGN)
        if fields.flag("end") or kind in ("succeed", "fail"):
            following = None
        shape_input = mappings.mappings(fields, "inputMappings", name, tree.SCOPE_INPUT, tree.INCOMING)
        shape_output = _shape_output(fields, name, kind)
        common: dict[str, Any] = {
            "name": name,
            "type": kind,
            "place": fields.place(),
            "path": fields.path,
            "next": None if kind == "choice" else following,
            "shape_input": shape_input or mappings.DEFAULT_INPUT,
            "shape_output": shape_output,
        }
        return self.of_kind(kind, fields, common, following, siblings)

    def of_kind(
        self, kind: str, fields: Fields, common: dict[str, Any], following: str | None, siblings: Collection[str]
    ) -> State:
        match kind:
            case "task":
                return self.task(fields, common, siblings)
            case "wait":
                return model.Wait(**common, seconds=_wait(fields))
            case "choice":
                return model.Choice(**common, options=self.options(fields, following, siblings))
            case "parallel":
                return model.Parallel(**common, branches=self.branches(fields), join=integrations.unwrapped)
            case "foreach":
                return self.foreach(fields, common)
            case "fail":
                return model.Fail(**common, code=fields.text("error") or "", cause=fields.text("cause") or "")
        return model.Pass(**common) if kind == "pass" else model.Succeed(**common)

    def task(self, fields: Fields, common: dict[str, Any], siblings: Collection[str]) -> State:
        on_error = mappings.mappings(fields, "errorMappings", common["name"], tree.INPUT, mappings.CAUGHT) or _EMPTY
        catch = []
        for rule in fields.mappings("catch"):
            rule.allow(("errors", "goto"), STEP_FOREIGN)
            rule.require("goto")
            errors, target = rules.error_codes(rule, "errors"), self.goto(rule, siblings) or ""
            catch.append(model.CatchRule(errors=errors, place=rule.place(), next=target, shape_output=on_error))
        retry = tuple(map(_retry_rule, fields.mappings("retry")))
        request = _request(fields, common["shape_input"], self.mode)
        return model.Task(**common, request=request, retry=retry, catch=tuple(catch))

    def options(self, fields: Fields, following: str | None, siblings: Collection[str]) -> tuple[model.Option, ...]:
        def option(entry: Fields, condition: Formula | None, text: str) -> model.Option:
            entry.allow(("condition", "steps", "goto") if condition else ("steps", "goto"), STEP_FOREIGN)
            scope = self.scope(entry)
            target = self.goto(entry, siblings) or following
            place = entry.place("condition")
            return model.Option(
                condition=condition, text=text, place=place, next=target, scope=scope if scope.states else None
            )

        options = [option(entry, *mappings.condition(entry)) for entry in fields.mappings("choices")]
        written = fields.value.get("default")
        default = Fields(fields.report, {}, (*fields.path, "default"), f"default of {fields.owner}")
        if isinstance(written, str):
            fields.refuse("default", f"it must be a mapping. Write default: {{goto: {written[:200]}}}.")
            default.value = {"goto": written}
        else:
            default = fields.mapping("default") or default
        return (*options, option(default, None, "default"))

    def branches(self, fields: Fields) -> tuple[Scope, ...]:
        fields.require("branches")
        branches = []
        for branch in fields.mappings("branches"):
            branch.allow(("steps",), STEP_FOREIGN)
            branch.require("steps")
            branches.append(self.scope(branch))
        if fields.value.get("branches") == [] or len(branches) > MOST_BRANCHES:
            fields.error(f"has {len(branches)} branches, but a parallel takes 1 to {MOST_BRANCHES}.", "branches")
        return tuple(branches)

    def foreach(self, fields: Fields, common: dict[str, Any]) -> State:
        fields.require("iterationMapping", "steps")
        items: Formula = _EMPTY
        item, index = "", None
        if iteration := fields.mapping("iterationMapping"):
            iteration.allow(("collection", "item", "index"))
            iteration.require("collection", "item")
            item, index = iteration.text("item") or "", iteration.text("index")
            if mappings.is_path(iteration.value.get("collection")):
                items = mappings.input_path(iteration, "collection")
            elif "collection" in iteration:
                iteration.refuse("collection", "it must be a path into the step's input, such as $.items.")
        site = fields.site("iterationMapping", "collection")

        def arrange(frame: Frame, given: Json) -> list[Json]:
            shared, elements = frame.input, maps.check_array(given, site)
            if index is None:
                return [{**shared, item: element} for element in elements]
            return [{**shared, item: element, index: position} for position, element in enumerate(elements)]

        added: dict[str, tree.Node] = {item: tree.ITEM, **({index: tree.INDEX} if index else {})}
        return model.Map(
            **common,
            items=items,
            reader=None,
            arrange=arrange,
            processor=self.scope(fields),
            join=integrations.unwrapped,
            concurrency=MOST_AT_ONCE,
            item_tree=tree.Operation("overlay", (tree.INPUT, tree.object_of(added))),
        )


def _retry_rule(rule: Fields) -> model.RetryRule:
    rule.allow(attributes.STEP_RETRY, STEP_FOREIGN)
    retries, interval = rule.count("maxAttempts"), rule.seconds("intervalSeconds", 0, rules.LONGEST_BACKOFF)
    return model.RetryRule(
        errors=rules.error_codes(rule, "errors"),
        place=rule.place(),
        max_retries=3 if retries is None else retries,
        interval=1.0 if interval is None else interval,
        rate=rules.unless_zero(rule, "multiplier", rule.number("multiplier")) or 2.0,
        max_delay=rules.backoff_cap(rule, "maxIntervalSeconds"),
    )


def _address(fields: Fields) -> tuple[str, str]:
    """Return what a task calls, as written, and its service."""
    if ("resourceArn" in fields) == ("action" in fields):
        fields.error("needs exactly one of resourceArn and action.")
    if action := fields.text("action"):
        if ":" not in action and "${" not in action:
            fields.refuse("action", "it must be service:ApiName, such as fnf:StartExecution.")
        return action, action.partition(":")[0].upper()
    written = fields.value.get("resourceArn")
    # A template's {Ref: x} or {Fn::GetAtt: ...}, or a {placeholder}, which YAML reads as a mapping.
    arn = show(written) if isinstance(written, dict) and len(written) == 1 else fields.text("resourceArn") or ""
    service = re.match(r"acs:(\w+):", arn)
    return arn, service[1].upper() if service else "FC"


def _shape_output(fields: Fields, name: str, kind: str) -> Formula | None:
    """Return a step's outputMappings, or what its kind gives without them."""
    written = mappings.mappings(fields, "outputMappings", name, tree.INPUT, tree.OUTPUT)
    if written is not None:
        return written
    if kind == "task":
        return mappings.result_as_output(fields.owner)
    return _EMPTY if kind in ("parallel", "foreach") else None


def _request(fields: Fields, shape_input: Formula, mode: Mode) -> model.Request:
    action, service = _address(fields)
    task_mode = _task_mode(fields, service, mode)
    # The step's input is built once, but each attempt has a token of its own, so such an input is built again.
    fresh = tree.TOKEN in tree.walk(shape_input.tree)
    parameters = mappings.service_parameters(fields, shape_input.tree if fresh else tree.INPUT)
    key = _PAYLOAD_KEYS.get(service) if "resourceArn" in fields or service == "FNF" else None
    if fresh and key:
        assert isinstance(shape_input, compiler.Term)  # only mappings can read the token
        parameters.setdefault(key, shape_input)
    return model.Request(
        action=action,
        service=service,
        mode=task_mode,
        parameters=compiler.object_of(parameters),
        payload=_payload(key, key in parameters),
        wrap=integrations.unwrapped,
        timeout=compiler.constant(
            rules.unless_zero(fields, "timeoutSeconds", fields.seconds("timeoutSeconds")) or math.inf
        ),
    )


def _task_mode(fields: Fields, service: str, mode: Mode) -> TaskMode:
    task_mode = _PATTERNS[fields.one_of("pattern", _PATTERNS) or "requestResponse"]
    if mode == "Express" and task_mode != "RequestComplete":
        fields.refuse("pattern", "Express mode has only requestResponse.")
    elif service == "MNS" and task_mode == "WaitForSystemCallback":
        fields.refuse("pattern", "MNS supports only requestResponse and waitForCallback.")
    return task_mode


def _payload(key: str | None, given: bool) -> Callable[[Json, Json], Json]:
    if key is None:
        return integrations.whole_request
    return (lambda parameters, step_input: parameters[key]) if given else (lambda parameters, step_input: step_input)


def _posix_time(value: Json) -> float | None:
    if not (isinstance(value, str) and _RFC_3339.fullmatch(value.upper())):
        return None
    try:
        return datetime.fromisoformat(value.upper()).timestamp()
    except ValueError:
        return None


def _wait(fields: Fields) -> Formula:
    if ("duration" in fields) == ("timestamp" in fields):
        fields.error("needs exactly one of duration and timestamp.")
    if "timestamp" not in fields:
        if mappings.is_path(fields.value.get("duration")):
            path = mappings.input_path(fields, "duration")
            return rules.computed_seconds(path, fields.site("duration"), 0, LONGEST_WAIT)
        return compiler.constant(fields.seconds("duration", 0, LONGEST_WAIT, note=", or a path like $.delay") or 0.0)
    written, site = fields.value["timestamp"], fields.site("timestamp")
    moment = mappings.input_path(fields, "timestamp") if mappings.is_path(written) else compiler.constant(written)
    if not mappings.is_path(written) and _posix_time(written) is None:
        fields.refuse("timestamp", "it must be a time such as 2030-05-02T15:04:05Z, or a path like $.until.")

    def evaluate(frame: Frame) -> float:
        value = moment.evaluate(frame)
        until = _posix_time(value)
        if until is None:
            raise site.error(f"a time such as 2030-05-02T15:04:05Z is needed, but this gives {show(value)}")
        if until - frame.posix_time > LONGEST_WAIT:
            raise site.error(f"{value} is more than 2 days away, which is the longest wait")
        return max(until - frame.posix_time, 0.0)

    return Formula(evaluate, tree.Operation("until", (moment.tree,)))
