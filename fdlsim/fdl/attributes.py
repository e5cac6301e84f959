"""The attributes that each dialect knows, and what to tell someone who writes another language's."""

from collections.abc import Mapping

FLOW = ("Type", "SpecVersion", "Name", "Description", "Timeout", "StartAt", "States")
_COMMON = ("Type", "Name", "Description", "Next", "End", "InputConstructor", "OutputConstructor", "GlobalConstructor")
_GUARDED = (*_COMMON, "Retry", "Catch")
DISTRIBUTED = (
    *("ItemReader", "ItemConstructor", "ItemBatcher", "MaxItems", "ResultWriter"),
    *("ToleratedFailureCount", "ToleratedFailurePercentage"),
)
STATES: Mapping[str, tuple[str, ...]] = {
    "Task": (*_GUARDED, "Action", "TaskMode", "Parameters", "Timeout", "Timeout.$"),
    "Pass": _COMMON,
    "Wait": (*_COMMON, "Seconds", "Seconds.$"),
    "Choice": (*_COMMON, "Branches", "Default"),
    "Parallel": (*_GUARDED, "Branches"),
    "Map": (*_GUARDED, "ItemsPath", "Processor", "ProcessorConfig", "MaxConcurrency", "MaxConcuccency", *DISTRIBUTED),
    "Succeed": _COMMON,
    "Fail": (*_COMMON, "Code", "Detail"),
}
RETRY = ("Errors", "Description", "MaxAttempts", "IntervalSeconds", "BackoffRate", "MaxBackoffSeconds")
CATCH = ("Errors", "Description", "Next", "OutputConstructor")

_CONDITION = 'Write a Condition, such as $Input.status == "done".'
_OLD_RULES = "That form is no longer documented. Write Retry and Catch."
# One word is the attribute to write instead, where the mapping takes it. A sentence applies anywhere.
FOREIGN: Mapping[str, str] = {
    "Choices": "Branches",
    "ErrorEquals": "Errors",
    "Resource": "Action",
    "Arguments": "Parameters",
    "TimeoutSeconds": "Timeout",
    "timeoutSeconds": "Timeout",
    "TimeoutSecondsPath": "Timeout.$",
    "SecondsPath": "Seconds.$",
    "ItemProcessor": "Processor",
    "Iterator": "Processor",
    "ItemSelector": "ItemConstructor",
    "MaxDelaySeconds": "MaxBackoffSeconds",
    "Error": "Code",
    "Cause": "Detail",
    "Assign": "GlobalConstructor",
    "InputPath": "FDL shapes a state's input with InputConstructor.",
    "inputMappings": "InputConstructor",
    "outputMappings": "OutputConstructor",
    **dict.fromkeys(("OutputPath", "Output", "ResultSelector"), "FDL shapes a state's output with OutputConstructor."),
    "Result": "FDL gives constants through OutputConstructor.",
    "ResultPath": "FDL keeps the input through OutputConstructor, with $Input or jsonMerge.",
    **dict.fromkeys(("Variable", "And", "Or", "Not", "IsPresent"), _CONDITION),
    **dict.fromkeys(("StringEquals", "BooleanEquals", "NumericEquals"), _CONDITION),
    **dict.fromkeys(("UntilDateTime", "Timestamp", "TimestampPath"), "A Wait takes only Seconds or Seconds.$."),
    **dict.fromkeys(("OnErrors", "OnError"), _OLD_RULES),
    "FixedBackoff": "That form is no longer documented. Write IntervalSeconds.",
    "Multiplier": "BackoffRate",
}

STEP_FLOW = ("version", "type", "name", "steps", "inputMappings", "outputMappings", "timeoutSeconds")
_STEP = ("type", "name", "inputMappings", "outputMappings")
STEPS: Mapping[str, tuple[str, ...]] = {
    "pass": (*_STEP, "end"),
    "task": (
        *(*_STEP, "end", "resourceArn", "action", "pattern", "serviceParams"),
        *("timeoutSeconds", "retry", "catch", "errorMappings"),
    ),
    "wait": (*_STEP, "end", "duration", "timestamp"),
    "choice": (*_STEP, "end", "choices", "default"),
    "parallel": (*_STEP, "end", "branches"),
    "foreach": (*_STEP, "end", "iterationMapping", "steps"),
    "succeed": _STEP,
    "fail": (*_STEP, "error", "cause"),
}
STEP_RETRY = ("errors", "intervalSeconds", "multiplier", "maxIntervalSeconds", "maxAttempts")
STEP_FOREIGN: Mapping[str, str] = {
    **dict.fromkeys(("next", "Next"), "Steps run in list order. To jump, write goto in a choice or a catch."),
    **dict.fromkeys(("Timeout", "timeout"), "timeoutSeconds"),
    **dict.fromkeys(("BackoffRate", "backoffRate"), "multiplier"),
    **dict.fromkeys(("Seconds", "seconds"), "duration"),
    **dict.fromkeys(("retry", "catch"), "Only a task has that. To guard other steps, move them into a child flow."),
    "MaxBackoffSeconds": "maxIntervalSeconds",
}
