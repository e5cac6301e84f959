"""Reading a scenario file: a Scenario's fields in YAML, with each flow given by its path."""

import os
from pathlib import Path as FilePath
from typing import Any

from fdlsim.common.errors import DefinitionError, did_you_mean
from fdlsim.common.units import full_width_hint
from fdlsim.fdl.document import Document, parse_document, read_text
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.loading import load, loads
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import Path, ScenarioError, within
from fdlsim.scenario.writing import FORMAT

_FLOW_OPTIONS = ("path", "text", "mode", "name", "variables")


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Read a scenario file, which holds the arguments of ``Scenario`` in YAML, with the flow given by its path.

    Args:
        path: The file. Paths inside it are relative to its folder.

    Returns:
        The scenario.

    Raises:
        ScenarioError: With the line and column of each mistake.
        DefinitionError: If its flow is invalid.

    Example:
        >>> import fdlsim as fs
        >>> scenario = fs.load_scenario("flows/order.scenario.yaml")
        >>> scenario.activities["Reserve"].duration
        lognormal(median=0.2, p99=0.7)
    """
    return scenario_from(read_scenario_file(path), FilePath(path).parent)


def read_scenario_file(path: str | os.PathLike[str]) -> Document:
    try:
        return parse_document(read_text(path), os.fspath(path))
    except DefinitionError as error:
        raise ScenarioError(str(error)) from None


def scenario_from(document: Document, folder: FilePath) -> Scenario:
    """Build the scenario of a file that has been read."""
    try:
        return _build(document.value, folder)
    except ScenarioError as error:
        placed = sorted((document.place(path), path, message) for path, message in error.problems)
        raise ScenarioError(((), f"{place}: {_with_hint(path, message)}") for place, path, message in placed) from None


def _with_hint(path: Path, message: str) -> str:
    """A Chinese keyboard types full-width punctuation, which YAML takes for a part of a name or a value."""
    text = str(ScenarioError([(path, message)]))
    hint = full_width_hint(text)
    return text if hint in text else f"{text.removesuffix('.')}.{hint}"


def _build(written: Any, folder: FilePath) -> Scenario:
    _require_scenario(written)
    # A key with nothing under it, as is left when its entries are commented out, is as good as absent.
    fields = {key: value for key, value in written.items() if key != "format" and value is not None}
    fields["flow"] = _flow(written["flow"], folder, ("flow",))
    if isinstance(fields.get("activities"), dict):
        mocks = fields["activities"].items()
        fields["activities"] = {name: _with_children(mock, folder, ("activities", name)) for name, mock in mocks}
    if "background" in fields:
        fields["background"] = _background(fields["background"], folder)
    return Scenario(**fields)


def _background(written: Any, folder: FilePath) -> list[Scenario]:
    """Each entry is the path of a scenario file, or a scenario's own fields."""
    found = []
    for position, entry in enumerate(written if isinstance(written, list) else [written]):
        try:
            found.append(_neighbour(entry, folder))
        except ScenarioError as error:
            raise within(("background", position), error) from None
    return found


def _neighbour(written: Any, folder: FilePath) -> Scenario:
    file = folder / written.replace("\\", "/") if isinstance(written, str) else None
    document = None if file is None else read_scenario_file(file)
    fields = written if document is None else document.value
    if isinstance(fields, dict) and fields.get("background"):  # before it is read, since it may lead back here
        raise ScenarioError("a background flow cannot have its own. List them all side by side")
    return _build(written, folder) if file is None or document is None else scenario_from(document, file.parent)


def _require_scenario(written: Any) -> None:
    if not isinstance(written, dict) or "flow" not in written:
        is_flow = isinstance(written, dict) and _is_definition(written)
        hint = "This is a flow; `fdlsim init` writes a scenario for it." if is_flow else "Begin with `flow: FILE`."
        raise ScenarioError(f"a scenario file must name its flow. {hint}")
    if written.get("format", FORMAT) != FORMAT:
        raise ScenarioError([(("format",), f"this fdlsim reads format {FORMAT}, not {written['format']!r}")])


def _is_definition(written: dict[str, Any]) -> bool:
    return "States" in written or "steps" in written


def _with_children(mock: Any, folder: FilePath, path: Path) -> Any:
    if isinstance(mock, list):
        return [_with_children(entry, folder, (*path, position)) for position, entry in enumerate(mock)]
    if isinstance(mock, dict) and "flow" in mock:
        return mock | {"flow": _flow(mock["flow"], folder, (*path, "flow"))}
    return mock


def _flow(written: Any, folder: FilePath, path: Path) -> Flow:
    options = dict(written) if isinstance(written, dict) else {"path": written}
    if _is_definition(options):
        return loads(options)
    _check_flow_options(options, path)
    if "text" in options:
        return loads(options.pop("text"), **options)
    file = folder / options.pop("path").replace("\\", "/")
    if not os.path.isfile(file):
        raise ScenarioError([(path, f"there is no file {os.fspath(file)!r}")])
    return load(file, **options)


def _check_flow_options(options: dict[str, Any], path: Path) -> None:
    for key, value in options.items():
        if key not in _FLOW_OPTIONS:
            hint = did_you_mean(key, _FLOW_OPTIONS) or f" Use {', '.join(_FLOW_OPTIONS)}."
            raise ScenarioError([((*path, key), f"no such field.{hint}")])
        kind, called = (dict, "a mapping") if key == "variables" else (str, "text")
        if not isinstance(value, kind):
            raise ScenarioError([((*path, key), f"must be {called}")])
    if options.get("mode", "Standard") not in ("Standard", "Express"):
        raise ScenarioError([((*path, "mode"), f"must be Standard or Express, not {options['mode']!r}")])
    if ("path" in options) == ("text" in options):
        raise ScenarioError([(path, "needs exactly one of path and text")])
