"""The scenario file: a Scenario's fields in YAML, with each flow given by its path."""

import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path as FilePath
from typing import Any

import yaml

from fdlsim.common.errors import DefinitionError, did_you_mean
from fdlsim.common.saving import write_whole
from fdlsim.fdl.document import Document, parse_document, read_text
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.loading import load, loads
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path, ScenarioError, Spec

FORMAT = 1
_FLOW_OPTIONS = ("path", "text", "mode", "name", "variables")


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Read a scenario file. Paths in it are relative to it. Raises ScenarioError, or DefinitionError for its flow."""
    return scenario_from(read_scenario_file(path), FilePath(path).parent)


def read_scenario_file(path: str | os.PathLike[str]) -> Document:
    try:
        return parse_document(read_text(path), os.fspath(path))
    except DefinitionError as error:
        raise ScenarioError(str(error)) from None


def scenario_from(document: Document, folder: FilePath) -> Scenario:
    """Build the scenario of a file that has been read. Its ``expect`` block is for the pytest plugin."""
    try:
        return _build(document.value, folder)
    except ScenarioError as error:
        placed = sorted((document.place(path), path, message) for path, message in error.problems)
        raise ScenarioError(
            ((), f"{place}: {ScenarioError([(path, message)])}") for place, path, message in placed
        ) from None


def _build(written: Any, folder: FilePath) -> Scenario:
    if not isinstance(written, dict) or "flow" not in written:
        is_flow = isinstance(written, dict) and written.keys() & {"States", "steps"}
        hint = "This is a flow; `fdlsim init` writes a scenario for it." if is_flow else "Begin with `flow: FILE`."
        raise ScenarioError(f"a scenario file must name its flow. {hint}")
    if written.get("format", FORMAT) != FORMAT:
        raise ScenarioError([(("format",), f"this fdlsim reads format {FORMAT}, not {written['format']!r}")])
    # A key with nothing under it, as is left when its entries are commented out, is as good as absent.
    fields = {key: value for key, value in written.items() if key not in ("format", "expect") and value is not None}
    fields["flow"] = _flow(written["flow"], folder, ("flow",))
    if isinstance(fields.get("activities"), dict):
        mocks = fields["activities"].items()
        fields["activities"] = {name: _with_children(mock, folder, ("activities", name)) for name, mock in mocks}
    return Scenario(**fields)


def _with_children(mock: Any, folder: FilePath, path: Path) -> Any:
    if isinstance(mock, list):
        return [_with_children(entry, folder, (*path, position)) for position, entry in enumerate(mock)]
    if isinstance(mock, dict) and "flow" in mock:
        return mock | {"flow": _flow(mock["flow"], folder, (*path, "flow"))}
    return mock


def _flow(written: Any, folder: FilePath, path: Path) -> Flow:
    options = dict(written) if isinstance(written, dict) else {"path": written}
    if options.keys() & {"States", "steps"}:
        return loads(options)
    for key, value in options.items():
        if key not in _FLOW_OPTIONS:
            hint = did_you_mean(key, _FLOW_OPTIONS) or f" Use {', '.join(_FLOW_OPTIONS)}."
            raise ScenarioError([((*path, key), f"no such field.{hint}")])
        if not isinstance(value, dict if key == "variables" else str):
            raise ScenarioError([((*path, key), f"must be {'a mapping' if key == 'variables' else 'text'}")])
    if options.get("mode", "Standard") not in ("Standard", "Express"):
        raise ScenarioError([((*path, "mode"), f"must be Standard or Express, not {options['mode']!r}")])
    if ("path" in options) == ("text" in options):
        raise ScenarioError([(path, "needs exactly one of path and text")])
    if "text" in options:
        return loads(options.pop("text"), **options)
    file = folder / options.pop("path").replace("\\", "/")
    if not os.path.isfile(file):
        raise ScenarioError([(path, f"there is no file {os.fspath(file)!r}")])
    return load(file, **options)


def save_scenario(scenario: Scenario, path: str | os.PathLike[str]) -> None:
    fields = {"format": FORMAT} | _plain(scenario, FilePath(path).resolve().parent, ())
    write_whole(path, scenario_text(fields).encode())


class _Dumper(yaml.SafeDumper):
    """Quotes the strings that YAML 1.2 would read as numbers, such as 1e3 and 0o17, which 1.1 leaves bare."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        numeric = text.lstrip("+-.")[:1].isdigit()
        return self.represent_scalar("tag:yaml.org,2002:str", text, "'" if numeric else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def scenario_text(fields: Mapping[str, Any]) -> str:
    """Return plain fields as YAML that reads back the same."""
    return yaml.dump(dict(fields), Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _plain(value: Any, folder: FilePath, path: Path) -> Any:
    if isinstance(value, Flow):
        return _plain_flow(value, folder)
    if isinstance(value, Spec):
        fields = _plain(value.given(), folder, path)
        return {value.tag: fields} if value.tag else fields
    if isinstance(value, dict):
        return {key: _plain(each, folder, (*path, str(key))) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, folder, (*path, position)) for position, each in enumerate(value)]
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    raise ScenarioError([(path, f"{value!r:.60} cannot be written to a scenario file")])


def _plain_flow(flow: Flow, folder: FilePath) -> Any:
    """Refer to the flow's file if that still holds this very flow, and otherwise write the flow out."""
    options: dict[str, Any] = {} if flow.mode == "Standard" else {"mode": flow.mode}
    try:
        unchanged = os.path.isfile(flow.file) and load(flow.file, **options).definition == flow.definition
    except DefinitionError:
        unchanged = False
    if not unchanged:
        return options | {"text": scenario_text(flow.definition)} if options else flow.definition
    relative = FilePath(os.path.relpath(FilePath(flow.file).resolve(), folder)).as_posix()
    return {"path": relative} | options if options else relative
