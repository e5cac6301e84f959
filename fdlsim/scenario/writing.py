"""Writing a scenario file, which ``files.py`` reads back."""

import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path as FilePath
from typing import Any

import yaml

from fdlsim.common.errors import DefinitionError
from fdlsim.common.saving import write_whole
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.loading import UNNAMED, load
from fdlsim.scenario.schema import Path, ScenarioError, Spec

FORMAT = 1


def save_scenario(scenario: Spec, path: str | os.PathLike[str]) -> None:
    fields = {"format": FORMAT} | _plain(scenario, FilePath(path).resolve().parent, ())
    write_whole(path, scenario_text(fields).encode())


class _Dumper(yaml.SafeDumper):
    """Quotes the strings that YAML 1.2 would read as numbers, such as 1e3 and 0o17, which 1.1 leaves bare."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        numeric = text.lstrip("+-.")[:1].isdigit()
        breaks_oddly = any(mark in text for mark in "\x85\u2028\u2029")  # unless escaped, these read back as spaces
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if breaks_oddly else "'" if numeric else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def scenario_text(fields: Mapping[str, Any]) -> str:
    """Return plain fields as YAML that reads back the same."""
    return yaml.dump(dict(fields), Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _plain(value: Any, folder: FilePath, path: Path) -> Any:
    if isinstance(value, Flow):
        return _plain_flow(value, folder)
    if hasattr(value, "without_templates") and not all(map(_is_in_its_file, value.flows)):
        value = value.without_templates()
    if isinstance(value, Spec):
        fields = _plain(value.given(), folder, path)
        return {value.tag: fields} if value.tag else fields
    if isinstance(value, dict):
        return {key: _plain(each, folder, (*path, str(key))) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, folder, (*path, position)) for position, each in enumerate(value)]
    return _plain_leaf(value, path)


def _plain_leaf(value: Any, path: Path) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist"):  # a NumPy array or number
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    raise ScenarioError([(path, f"{value!r:.60} cannot be written to a scenario file")])


def _plain_flow(flow: Flow, folder: FilePath) -> Any:
    """Refer to the flow's file if that still holds this very flow, and otherwise write the flow out."""
    if flow.source is not None and _is_in_its_file(flow):
        relative = FilePath(os.path.relpath(_with_real_folder(flow.source.path), folder)).as_posix()
        options = _plain(dict(flow.source.options), folder, ("flow",))
        return {"path": relative, **options} if options else relative
    options = {} if flow.mode == "Standard" else {"mode": flow.mode}
    if flow.name not in (UNNAMED, flow.definition.get("Name")):
        options["name"] = flow.name
    return {**options, "text": scenario_text(flow.definition)} if options else flow.definition


def _with_real_folder(path: str) -> FilePath:
    # The file's own name stays as it is, even if it is a link, since it names a step flow.
    return FilePath(path).parent.resolve() / FilePath(path).name


def _is_in_its_file(flow: Flow) -> bool:
    if flow.source is None:
        return False
    try:
        found = load(flow.source.path, **flow.source.options)
    except DefinitionError:
        return False
    return (found, found.name) == (flow, flow.name)
