"""The compiler for ``Type: StateMachine``."""

import math
import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, cast, get_args

from fdlsim.common.values import Json, show
from fdlsim.expressions import compiler, tree
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.fdl import attributes, integrations, maps, model, rules
from fdlsim.fdl.attributes import FOREIGN
from fdlsim.fdl.constructors import Bindings, constructor, expression
from fdlsim.fdl.fields import Fields
from fdlsim.fdl.model import Mode, Scope, State, TaskMode

DIALECT = model.Dialect(
    name="states",
    accumulates=False,
    data_limit=64 * 1024,
    size_error="Sim.DataLimitExceeded",
    events_error="Sim.EventLimitExceeded",
    timeout_key="Timeout",
)
LONGEST_WAIT = {"Standard": 300, "Express": 20}
LONGEST_TASK = 604800
MOST_BRANCHES = 50
MOST_AT_ONCE = 40
LONGEST_GLOBAL_KEY = 128
_ACTION = re.compile(r"[^:\s]+:[^:\s]+|.*\$\{.*|![A-Z].*")
_SOURCE_TYPES = ("OSS_CSV", "OSS_JSON_LIST", "OSS_OBJECTS", "OSS_INVENTORY_FILES")
_NO_SCOPE = Scope(None, {})


def compile_flow(flow: Fields, mode: Mode) -> rules.Compiled:
    flow.allow(attributes.FLOW, FOREIGN)
    flow.require("Type", "SpecVersion", "Name")
    flow.one_of("Type", ["StateMachine"])
    flow.one_of("SpecVersion", ["v1"])
    name = rules.flow_name(flow, "Name")
    return rules.Compiled(name, _Compiler(flow, name).scope(flow, mode), rules.flow_timeout(flow, "Timeout", mode))


class _Compiler:
    def __init__(self, flow: Fields, name: str | None) -> None:
        self.flow, self.flow_name = flow, name
        self.seen: dict[str, Fields] = {}

    @cached_property
    def everywhere(self) -> Collection[str]:
        return rules.all_names(self.flow.value, "States", "Name")

    def target(self, fields: Fields, key: str, siblings: Collection[str]) -> str | None:
        name = fields.value.get(key)
        if name is None or (isinstance(name, str) and name in siblings):
            return name
        return fields.target(key, siblings, self.everywhere)

    def scope(self, fields: Fields, mode: Mode) -> Scope:
        fields.require("StartAt", "States")
        written = fields.value.get("States")
        entries = _entries_of_mapping(fields, written) if isinstance(written, dict) else fields.mappings("States")
        if written == []:
            fields.refuse("States", "it needs at least one state.")
        names = rules.declared_names(entries, "Name", "state")
        siblings = dict.fromkeys(names)
        states = {}
        for name, entry in zip(names, entries, strict=True):
            if name and (first := self.seen.setdefault(name, entry)) is not entry:
                line = first.place("Name").line
                entry.error(f"has the name of the state on line {line}. Names are unique over all scopes.", "Name")
            if name == self.flow_name:
                entry.error("has the flow's own name. Rename one of them.", "Name")
            if state := self.state(entry, name, siblings, mode):
                states[name] = state
        return Scope(self.target(fields, "StartAt", siblings) if entries else None, states)

    def inner_scope(self, fields: Fields, mode: Mode, *more: str) -> Scope:
        fields.allow(("StartAt", "States", *more), FOREIGN)
        return self.scope(fields, mode)

    def state(self, fields: Fields, name: str, siblings: Collection[str], mode: Mode) -> State | None:
        fields.require("Type")
        kind = fields.one_of("Type", attributes.STATES)
        if kind is None:
            return None
        fields.allow(attributes.STATES[kind], FOREIGN)
        after = Bindings(name, output=tree.OUTPUT)
        common: dict[str, Any] = {
            "name": name,
            "type": kind,
            "place": fields.place(),
            "path": fields.path,
            "next": self.next(fields, kind, siblings),
            "shape_input": constructor(fields, "InputConstructor", Bindings(name, input=tree.INCOMING)),
            "shape_output": constructor(fields, "OutputConstructor", after),
            "write_globals": _globals(fields, after),
        }
        if "Retry" in attributes.STATES[kind]:
            common["retry"] = tuple(map(_retry_rule, fields.mappings("Retry")))
            common["catch"] = tuple(self.catch_rule(rule, name, siblings) for rule in fields.mappings("Catch"))
        return self.of_kind(kind, fields, common, siblings, mode)

    def of_kind(
        self, kind: str, fields: Fields, common: dict[str, Any], siblings: Collection[str], mode: Mode
    ) -> State:
        during = Bindings(common["name"])
        match kind:
            case "Task":
                return model.Task(**common, request=_request(fields, during, mode))
            case "Wait":
                return _wait(fields, common, during, mode)
            case "Choice":
                return model.Choice(**common, options=self.options(fields, during, siblings))
            case "Parallel":
                return self.parallel(fields, common, mode)
            case "Map":
                return self.map(fields, common, during, mode)
            case "Fail":
                return _fail(fields, common)
            case "Pass":
                return model.Pass(**common)
            case "Succeed":
                return model.Succeed(**common)
        raise NotImplementedError(f"a {kind} state has its keys listed, but nothing reads it")

    def next(self, fields: Fields, kind: str, siblings: Collection[str]) -> str | None:
        ends = fields.flag("End")
        if kind in ("Choice", "Succeed", "Fail"):
            _refuse_way_out(fields, kind, ends=ends)
            return None
        if ends and "Next" in fields:
            fields.error("has both Next and End: true. Keep one of them.", "End")
        elif not ends and "Next" not in fields:
            fields.error("has neither Next nor End: true. Add one of them.")
        return self.target(fields, "Next", siblings)

    def catch_rule(self, rule: Fields, state: str, siblings: Collection[str]) -> model.CatchRule:
        _check_rule(rule, attributes.CATCH, "Next")
        return model.CatchRule(
            errors=rules.error_codes(rule, "Errors"),
            place=rule.place(),
            next=self.target(rule, "Next", siblings) or "",
            shape_output=constructor(rule, "OutputConstructor", Bindings(state, caught=True)) or _handed_on(rule),
        )

    def options(self, fields: Fields, bindings: Bindings, siblings: Collection[str]) -> tuple[model.Option, ...]:
        fields.require("Branches", "Default")
        if "OutputConstructor" in fields:
            fields.warn("has an OutputConstructor, which CloudFlow does not list for a Choice.", "OutputConstructor")
        options = []
        for branch in fields.mappings("Branches"):
            branch.allow(("Condition", "Next", "Description"), FOREIGN)
            branch.require("Condition", "Next")
            written = branch.value.get("Condition")
            text = show(bool(written)) if written is None or isinstance(written, bool) else written
            condition = compiler.truth(expression(branch, ("Condition",), text, bindings), branch.site("Condition"))
            target = self.target(branch, "Next", siblings)
            options.append(model.Option(condition=condition, text=text, place=branch.place("Condition"), next=target))
        default = self.target(fields, "Default", siblings)
        return (*options, model.Option(condition=None, text="Default", place=fields.place("Default"), next=default))

    def parallel(self, fields: Fields, common: dict[str, Any], mode: Mode) -> State:
        fields.require("Branches")
        branches = tuple([self.inner_scope(branch, mode) for branch in fields.mappings("Branches")])
        if fields.value.get("Branches") == [] or len(branches) > MOST_BRANCHES:
            fields.error(f"has {len(branches)} Branches, but a Parallel takes 1 to {MOST_BRANCHES}.", "Branches")
        return model.Parallel(**common, branches=branches, join=_by_branch(len(branches)))

    def map(self, fields: Fields, common: dict[str, Any], bindings: Bindings, mode: Mode) -> State:
        fields.require("Processor")
        processor = fields.mapping("Processor")
        child_mode = _child_mode(fields) or (_child_mode(processor) if processor else None)
        if not child_mode:
            _warn_of_distributed_fields(fields)
        _check_writer(fields, bindings)
        reader, items = _reader(fields, bindings), None
        if "ItemsPath" in fields:
            items = expression(fields, ("ItemsPath",), fields.value["ItemsPath"], bindings)
        elif "ItemReader" not in fields:
            fields.error("needs ItemsPath or ItemReader.")
        batcher = _batcher(fields, bindings)
        shape_item = constructor(fields, "ItemConstructor", Bindings(bindings.state, item=True))
        site = fields.site("ItemReader" if reader else "ItemsPath")
        return model.Map(
            **common,
            items=None if reader else items,
            reader=reader,
            arrange=maps.arranger(site, fields.count("MaxItems"), shape_item, batcher),
            processor=self.inner_scope(processor, child_mode or mode, "ProcessorConfig") if processor else _NO_SCOPE,
            join=lambda outputs: {"Items": outputs},
            concurrency=_concurrency(fields, inline=child_mode is None),
            child_mode=child_mode,
            batched=batcher is not None,
            tolerated_count=fields.count("ToleratedFailureCount"),
            tolerated_percent=fields.number("ToleratedFailurePercentage", 0, 100),
            item_tree=maps.item_tree(shape_item, batcher),
        )


def _entries_of_mapping(fields: Fields, written: dict[str, Json]) -> list[Fields]:
    """Refuse States as a mapping, but read on, to report the other Step Functions habits in the same pass."""
    fields.error("has a mapping for States, but FDL takes a list, each state with its own Name.", "States")
    return [
        Fields(fields.report, {"Name": name, **value}, (*fields.path, "States", name), f"state {name!r}")
        for name, value in written.items()
        if isinstance(value, dict)
    ]


def _refuse_way_out(fields: Fields, kind: str, *, ends: bool) -> None:
    """A Choice, Succeed or Fail takes no Next. End: true is harmless on the last two."""
    reason = "goes on through its Branches and Default" if kind == "Choice" else "ends its scope"
    refused = ("Next", "End") if kind == "Choice" and ends else ("Next",)
    for key in refused:
        if key in fields:
            fields.refuse(key, f"a {kind} {reason}. Remove {key}.")


def _wait(fields: Fields, common: dict[str, Any], bindings: Bindings, mode: Mode) -> State:
    if "Seconds" not in fields and "Seconds.$" not in fields:
        fields.error("needs Seconds or Seconds.$.")
    seconds = _seconds(fields, "Seconds", bindings, 1, LONGEST_WAIT[mode], f" in {mode} mode")
    return model.Wait(**common, seconds=seconds)


def _fail(fields: Fields, common: dict[str, Any]) -> State:
    if "Detail" not in fields:
        fields.warn("has no Detail, which CloudFlow lists as required.")
    return model.Fail(**common, code=fields.text("Code") or "", cause=fields.text("Detail") or "")


def _warn_of_distributed_fields(fields: Fields) -> None:
    for key in attributes.DISTRIBUTED:
        if key in fields:
            treated = "It has no effect here" if key.startswith("Tolerated") else "It is simulated as written"
            advice = f"{treated}. ProcessorConfig.ExecutionMode selects that mode."
            fields.warn(f"has {key}, which CloudFlow lists only for a distributed Map. {advice}", key)


def _check_writer(fields: Fields, bindings: Bindings) -> None:
    if writer := fields.mapping("ResultWriter"):
        writer.allow(("Parameters",))
        constructor(writer, "Parameters", bindings)  # compiled only to report its mistakes
        fields.warn("has a ResultWriter, whose output is not documented. It is taken as Items.", "ResultWriter")


def _by_branch(count: int) -> Callable[[list[Json]], Json]:
    if count == 2:
        return lambda outputs: {"Branch0": outputs[0], "Branch1": outputs[1]}
    keys = [f"Branch{index}" for index in range(count)]
    return lambda outputs: dict(zip(keys, outputs))  # noqa: B905 (a keyword argument doubles the cost)


def _globals(fields: Fields, bindings: Bindings) -> Formula | None:
    formula = constructor(fields, "GlobalConstructor", bindings)
    for key in fields.value["GlobalConstructor"] if formula else ():
        if len(key.removesuffix(".$").encode()) > LONGEST_GLOBAL_KEY:
            message = f"has the global {show(key)}, but a key is at most {LONGEST_GLOBAL_KEY} bytes."
            fields.error(message, "GlobalConstructor", key)
    return formula


def _check_rule(rule: Fields, known: Collection[str], *required: str) -> None:
    rule.allow(known, FOREIGN)
    rule.require(*required)
    if "Description" not in rule:
        rule.warn("has no Description, which CloudFlow lists as required.")


def _retry_rule(rule: Fields) -> model.RetryRule:
    _check_rule(rule, attributes.RETRY, "MaxAttempts", "IntervalSeconds")
    return model.RetryRule(
        errors=rules.error_codes(rule, "Errors"),
        place=rule.place(),
        max_retries=rule.count("MaxAttempts") or 0,
        interval=rule.seconds("IntervalSeconds", 0, rules.LONGEST_BACKOFF) or 0.0,
        rate=rules.unless_zero(rule, "BackoffRate", rule.number("BackoffRate")) or 1.0,
        max_delay=rules.backoff_cap(rule, "MaxBackoffSeconds"),
    )


def _handed_on(rule: Fields) -> Formula:
    guess = rule.site("Next").guess("a Catch with no OutputConstructor hands on the failed state's input")

    def evaluate(frame: Frame) -> Json:
        frame.guessed(guess)
        return frame.input

    return Formula(evaluate, tree.INPUT)


def _seconds(fields: Fields, key: str, bindings: Bindings, low: int, high: int, note: str = "") -> Formula:
    """Read ``key`` or ``key.$``. Where 0 is allowed, it means never."""
    computed = f"{key}.$"
    if computed not in fields:
        if isinstance(text := fields.value.get(key), str) and re.match(r"\$[A-Z]", text):
            note += f". To compute it, write {computed}"
        return compiler.constant(fields.seconds(key, low, high, note=note) or math.inf)
    if key in fields:
        fields.error(f"has both {key} and {computed}. Keep one of them.", computed)
    formula = expression(fields, (computed,), fields.value[computed], bindings)
    return rules.computed_seconds(formula, fields.site(computed), low, high, zero=math.inf)


def _request(fields: Fields, bindings: Bindings, mode: Mode) -> model.Request:
    fields.require("Action")
    action = fields.text("Action")
    if action is not None and not _ACTION.fullmatch(action):
        fields.refuse("Action", "it must be Service:Operation, such as FC:InvokeFunction.")
    action = action or ""
    service = action.partition(":")[0].upper()
    task_mode = cast(TaskMode, fields.one_of("TaskMode", get_args(TaskMode)) or "RequestComplete")
    if mode == "Express" and task_mode != "RequestComplete":
        fields.refuse("TaskMode", "Express mode has only RequestComplete.")
    elif task_mode not in (supported := integrations.TASK_MODES.get(service, (task_mode,))):
        fields.refuse("TaskMode", f"{action} supports only {' and '.join(supported)}.")
    parameters = constructor(fields, "Parameters", bindings)
    return model.Request(
        action=action,
        service=service,
        mode=task_mode,
        parameters=parameters or compiler.constant({}),
        payload=integrations.payload_for(action),
        wrap=integrations.wrap_for(action, task_mode, fields.value["Parameters"] if parameters else {}),
        timeout=_seconds(fields, "Timeout", bindings, 0, LONGEST_TASK),
    )


def _child_mode(fields: Fields) -> Mode | None:
    config = fields.mapping("ProcessorConfig")
    if config is None:
        return None
    config.allow(("ExecutionMode",))
    return cast(Mode | None, config.one_of("ExecutionMode", get_args(Mode)))


def _concurrency(fields: Fields, *, inline: bool) -> int | None:
    key = "MaxConcurrency"
    if "MaxConcuccency" in fields:
        if key in fields:
            fields.error("has both MaxConcurrency and MaxConcuccency. Keep the first.", "MaxConcuccency")
        key = "MaxConcuccency"
        fields.doubt(key, "that looks like a misprint in Alibaba's pages. It is read as MaxConcurrency.")
    count = fields.count(key)
    if inline and count and count > MOST_AT_ONCE:
        fields.doubt(key, f"an inline Map runs at most {MOST_AT_ONCE} at once, which is what is simulated.")
    return min(count or MOST_AT_ONCE, MOST_AT_ONCE) if inline else count or None


def _reader(fields: Fields, bindings: Bindings) -> model.Request | None:
    reader = fields.mapping("ItemReader")
    if reader is None:
        return None
    # These names are recalled, not confirmed, so they never stop a flow from loading.
    reader.allow(("SourceType", "SourceParameters", "ReaderConfig"))
    source = reader.text("SourceType")
    if source is not None and source not in _SOURCE_TYPES:
        reader.doubt("SourceType", f"the known ones are {', '.join(_SOURCE_TYPES)}.")
    return model.Request(
        action=source or "ItemReader",
        service="OSS",
        mode="RequestComplete",
        parameters=constructor(reader, "SourceParameters", bindings) or compiler.constant({}),
        payload=integrations.whole_request,
        wrap=integrations.unwrapped,
        timeout=compiler.constant(math.inf),
    )


def _batcher(fields: Fields, bindings: Bindings) -> maps.Batcher | None:
    batcher = fields.mapping("ItemBatcher")
    if batcher is None:
        return None
    batcher.allow(("MaxItemsPerBatch", "MaxInputBytesPerBatch", "BatchInput"))
    return maps.Batcher(
        batcher.count("MaxItemsPerBatch") or None,
        batcher.count("MaxInputBytesPerBatch") or None,
        constructor(batcher, "BatchInput", bindings),
        fields.site("ItemBatcher"),
    )
