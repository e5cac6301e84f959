"""Finding flows where people keep them: ROS and Funcraft templates, ``s.yaml``, DescribeFlow's reply, Terraform."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from fdlsim.common import limits
from fdlsim.common.errors import DefinitionError, Problem
from fdlsim.common.values import Json, show
from fdlsim.fdl import terraform
from fdlsim.fdl.document import Document, KeyPath, parse_document, read_text
from fdlsim.fdl.edits import ABSENT, lookup
from fdlsim.fdl.flow import dialect_of

_FLOW_TYPES = ("ALIYUN::FNF::Flow", "Aliyun::Serverless::Flow")
_FILE_CALL = re.compile(r"\$\{(?:yaml\(|json\()?file\(([^()]+)\)\)?\}")
_SERVERLESS_DEVS = re.compile(r"^edition:", re.MULTILINE)
_DOUBLE_BRACES = re.compile(r"\{\{[^{}\n]*\}\}")
# Two characters for private use, which mean nothing to YAML.
_HIDE_BRACES, _SHOW_BRACES = str.maketrans("{}", "\U000f0000\U000f0001"), str.maketrans("\U000f0000\U000f0001", "{}")

Find = Callable[[str], Json]  # the value of a variable or parameter, or ABSENT


@dataclass(frozen=True)
class Candidate:
    """A flow in a file. It is opened only if chosen, so that a broken neighbour does not stop it."""

    names: tuple[str, ...]  # its deployed name first, then its key in the template
    open: Callable[[], Document]
    variables: Mapping[str, Json] = field(default_factory=dict)  # the template's own values for placeholders
    mode: Json = None
    template: Document | None = None  # where its functions may be declared


def find_flows(text: str, file: str, given: Find) -> list[Candidate]:
    """Return the flows in a file, at least one, or raise ``DefinitionError``. ``given`` finds the user's variables."""
    if terraform.FLOW_RESOURCE.search(text) and (in_terraform := list(_in_terraform(text, file, given))):
        return in_terraform
    document = _parse_with_braces(text, file) if _SERVERLESS_DEVS.search(text) else parse_document(text, file)
    if dialect_of(document.value):
        return [Candidate((), lambda: document)]
    found = [*_in_ros(document, given), *_in_serverless_devs(document), *_in_replies(document)]
    if not found:
        raise _no_flow(document)
    return found


def _parse_with_braces(text: str, file: str) -> Document:
    """Parse an ``s.yaml`` whose ``{{ x }}`` have not been filled in. They are read as if they were quoted."""

    def shown(value: Json) -> Json:
        if isinstance(value, dict):
            return {shown(key): shown(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(shown, value))
        return value.translate(_SHOW_BRACES) if isinstance(value, str) else value

    document = parse_document(_DOUBLE_BRACES.sub(lambda match: match[0].translate(_HIDE_BRACES), text), file)
    return replace(document, value=shown(document.value), text=text)


def _no_flow(document: Document) -> DefinitionError:
    value = document.value
    found = "nothing" if value is None else f"the keys {show(list(value))}" if isinstance(value, dict) else show(value)
    message = f"expected a flow, with 'Type: StateMachine' or 'type: flow', or a template that has one; found {found}."
    if isinstance(value, str) and "\n" not in value and re.search(r"\.(ya?ml|json)$", value):
        message += " To read a file, call load, not loads."
    elif isinstance(value, dict) and "flow" in value:
        message += " A scenario file is read by load_scenario."
    return DefinitionError([Problem(document.place(), message)])


def _entries(document: Document, *path: str) -> Iterator[tuple[str, dict[str, Json]]]:
    value = lookup(document.value, path)
    if isinstance(value, dict):
        yield from ((key, entry) for key, entry in value.items() if isinstance(entry, dict))


def _names(*names: Json) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in names if isinstance(name, str) and not name.startswith("!")))


def _in_ros(template: Document, given: Find) -> Iterator[Candidate]:
    defaults = {key: entry["Default"] for key, entry in _entries(template, "Parameters") if "Default" in entry}

    def parameter(name: str) -> Json:
        return defaults.get(name, ABSENT) if (found := given(name)) is ABSENT else found

    for key, resource in _entries(template, "Resources"):
        properties = resource.get("Properties")
        if resource.get("Type") not in _FLOW_TYPES or not isinstance(properties, dict):
            continue
        path = ("Resources", key, "Properties")
        if "DefinitionUri" in properties:
            opener = partial(_open_file, template.part((*path, "DefinitionUri")), properties["DefinitionUri"])
        else:
            opener = partial(_open_ros, template, (*path, "Definition"), parameter)
        mode = _ros_value(properties.get("ExecutionMode"), parameter)
        yield Candidate(_names(properties.get("Name"), key), opener, defaults, mode, template)


def _open_ros(template: Document, path: KeyPath, parameter: Find) -> Document:
    if isinstance(value := lookup(template.value, path), dict) and dialect_of(value):
        return template.part(path)
    source, text = _ros_text(template, path, parameter)
    return _checked(template.part(source).embedded(text))


def _ros_value(value: Json, parameter: Find) -> str:
    """Return an argument of a template function as text. What only a deployment knows stays a placeholder."""
    value = _long_ref(value)
    match value:
        case {"Ref": str(name)}:
            known = parameter(name)
            return str(known) if type(known) in (str, int, float) else f"${{{name}}}"
        case {"Fn::GetAtt": [str(resource), str(attribute)]}:
            return f"${{{resource}.{attribute}}}"
        case str() if value.startswith(("!GetAtt ", "!Sub ")):
            tag, _, rest = value.partition(" ")
            return rest if tag == "!Sub" else f"${{{rest}}}"
        case {"Fn::Sub": str(text)}:
            return text
        case dict() | list():
            return "${unresolved}"
    return value if isinstance(value, str) else show(value)


def _ros_text(template: Document, path: KeyPath, parameter: Find) -> tuple[KeyPath, str]:
    """Evaluate the template functions around a definition. Return the path of the string inside, and the result."""
    value = _long_ref(lookup(template.value, path))
    match value:
        case str():
            return path, value.removeprefix("!Sub ")
        case {"Ref": str(name)} if isinstance(known := parameter(name), str):
            default = ("Parameters", name, "Default")
            return default if lookup(template.value, default) == known else path, known
        case {"Fn::Sub": str()}:
            return _ros_text(template, (*path, "Fn::Sub"), parameter)
        case {"Fn::Sub": [_, dict(given)]}:
            source, text = _ros_text(template, (*path, "Fn::Sub", 0), parameter)
            return source, _replaced(text, {f"${{{name}}}": new for name, new in given.items()}, parameter)
        case {"Fn::Replace": [dict(given), _]}:
            source, text = _ros_text(template, (*path, "Fn::Replace", 1), parameter)
            return source, _replaced(text, given, parameter)
        case {"Fn::Join": [str(separator), list(parts)]}:
            return path, separator.join(_ros_value(part, parameter) for part in parts)
    raise _unreadable(template, path, value)


def _unreadable(template: Document, path: KeyPath, value: Json) -> DefinitionError:
    found = "missing" if value is ABSENT else show(value)
    advice = "text, a Ref to a parameter with a Default, or Fn::Sub, Fn::Replace or Fn::Join around text"
    message = f"the flow's Definition is {found}, but fdlsim reads {advice}."
    return DefinitionError([Problem(template.place(path), message)])


def _long_ref(value: Json) -> Json:
    """Write ``!Ref Name`` as ``{"Ref": "Name"}``, and leave any other value as it is."""
    if isinstance(value, str) and value.startswith("!Ref "):
        return {"Ref": value.removeprefix("!Ref ")}
    return value


def _replaced(text: str, given: Mapping[str, Json], parameter: Find) -> str:
    for old, new in given.items():
        written = _ros_value(new, parameter)
        # Too long a result is refused when it is parsed; this stops it from being built first.
        text = text.replace(old, written, limits.FILE_BYTES // (len(written) + 1) + 1)[: limits.FILE_BYTES + 1]
    return text


def _in_serverless_devs(template: Document) -> Iterator[Candidate]:
    variables = {"vars": template.value.get("vars")} if isinstance(template.value, dict) else {}
    for section in ("resources", "services"):
        for key, resource in _entries(template, section):
            props = resource.get("props")
            if isinstance(props, dict) and "definition" in props:
                opener = partial(_open_definition, template.part((section, key, "props", "definition")))
                yield Candidate(_names(props.get("name"), key), opener, variables, props.get("executionMode"), template)


def _in_replies(document: Document) -> Iterator[Candidate]:
    """DescribeFlow, ListFlows and DescribeExecution, also as an SDK wraps them in ``body``."""
    start: KeyPath = ("body",) if lookup(document.value, ("body",)) is not ABSENT else ()
    listed = lookup(document.value, (*start, "Flows"))
    for path in [(*start, "Flows", index) for index in range(len(listed))] if isinstance(listed, list) else [start]:
        reply = lookup(document.value, path)
        for key, name in (("Definition", "Name"), ("FlowDefinition", "FlowName")):
            if isinstance(reply, dict) and key in reply:
                opener = partial(_open_definition, document.part((*path, key)))
                yield Candidate(_names(reply.get(name)), opener, mode=reply.get("ExecutionMode"))


def _open_definition(definition: Document) -> Document:
    """Open what may be the flow itself, its text, or the name of its file."""
    value = definition.value
    if not isinstance(value, str):
        return _checked(definition)
    if call := _FILE_CALL.fullmatch(value.strip()):
        return _open_file(definition, call[1].strip(" '\""))
    if "\n" in value or ": " in value or value.startswith("{"):
        return _checked(definition.embedded(value))
    return _open_file(definition, value)


def _open_file(reference: Document, name: Json) -> Document:
    path = os.path.normpath(os.path.join(os.path.dirname(reference.file), str(name)))
    if not os.path.isfile(path):
        message = f"the flow's definition is in {show(name)}, but there is no file {show(path)}."
        raise DefinitionError([Problem(reference.place(), message)])
    return _checked(parse_document(read_text(path), path))


def _checked(document: Document) -> Document:
    if dialect_of(document.value) is None:
        raise _no_flow(document)
    return document


def _in_terraform(text: str, file: str, given: Find) -> Iterator[Candidate]:
    module = terraform.module_values(text, file)
    variables = {name: value for name, written in module.items() if (value := written.literal()) is not None}

    def setting(resource: terraform.Block, name: str) -> Json:
        written = resource.attributes.get(name)
        return written and (f"${{{written.reference}}}" if written.reference else written.literal())

    for resource in terraform.flows_in(text, file):
        names = _names(setting(resource, "name"), resource.heading[-1])
        opener = partial(_open_terraform, resource, module, given)
        yield Candidate(names, opener, variables, setting(resource, "execution_mode"))


def _open_terraform(resource: terraform.Block, module: Mapping[str, terraform.Expression], given: Find) -> Document:
    written = resource.attributes.get("definition")
    if written is None:
        raise DefinitionError([Problem(resource.place, "this flow has no definition.")])
    if name := written.reference:
        if isinstance(text := given(name), str):
            return _checked(parse_document(text, f"<{name}>"))
        if name not in module:
            message = f"this flow's definition is {name}, which has no value here. Give it one in `variables=`."
            raise DefinitionError([Problem(written.place, message)])
        written = module[name]
    document = written.document()
    if document is None:
        message = "fdlsim reads a definition that is a heredoc, a string, a call of file, or a variable that holds one."
        raise DefinitionError([Problem(written.place, message)])
    return _open_definition(document)
