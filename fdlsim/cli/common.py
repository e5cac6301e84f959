"""Arguments and output that the commands share. Importing this does not import NumPy or pandas."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fdlsim.fdl.document import parse_document, read_text
from fdlsim.fdl.flow import Flow, dialect_of
from fdlsim.fdl.loading import load

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario

Function = TypeVar("Function", bound=Callable[..., Any])

NOT_MET, BAD_INPUT = 1, 2


class _Output(click.Path):
    """A file to write, which a slip of the hand must not turn into the loss of a flow, scenario or history."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path: Any = super().convert(value, param, ctx)
        if path.suffix.lower() in (".yaml", ".yml", ".json", ".jsonl", ".tf") and path.exists():
            self.fail(f"{path} would be replaced by something of another kind. Choose another name", param, ctx)
        return path


OUTPUT = _Output(dir_okay=False, path_type=Path)

file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
seed_option = click.option("--seed", type=int, default=0, show_default=True, help="The same seed repeats the run.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
set_option = click.option(
    "--set", "settings", multiple=True, metavar="ADDRESS=VALUE", help="Change a setting, as in states.Charge.Timeout=8."
)
report_option = click.option("--report", type=OUTPUT, metavar="FILE.html", help="Write one HTML page.")


def stacked(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


flow_options = stacked(
    click.option(
        "--mode", type=click.Choice(["Standard", "Express"], case_sensitive=False), help="[default: Standard]"
    ),
    click.option("--name", help="Which flow, in a file that holds several."),
    click.option("--var", "variables", multiple=True, metavar="NAME=VALUE", help="Fill a ${NAME} placeholder."),
)
table_options = stacked(
    click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write the tables into this folder."),
    click.option("--format", type=click.Choice(["csv", "parquet"]), default="csv", show_default=True),
)


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    """Split each ``NAME=VALUE``."""
    pairs = [text.partition("=") for text in texts]
    for name, equals, _ in pairs:
        if not equals:
            raise click.BadParameter(f"{name!r} needs an = and a value", param_hint=option)
    return {name.strip(): value for name, _, value in pairs}


def value_of(text: str, option: str) -> Any:
    """Read a value as it would be written in a file."""
    return parse_document(text, option).value


def changes_of(texts: Iterable[str], option: str = "--set") -> dict[str, Any]:
    """Read each ``ADDRESS=VALUE``."""
    return {address: value_of(text, option) for address, text in assignments(texts, option).items()}


def load_options(mode: str | None, name: str | None, variables: Iterable[str]) -> dict[str, Any]:
    """Return the arguments of ``load`` that were given."""
    options = {"mode": mode, "name": name, "variables": assignments(variables, "--var")}
    return {key: value for key, value in options.items() if value}


def is_scenario_file(file: Path) -> bool:
    written = parse_document(read_text(file), str(file)).value
    return isinstance(written, dict) and dialect_of(written) is None and bool(written.keys() & {"flow", "activities"})


def open_flow(file: Path, **options: Any) -> Flow:
    """Read a flow, or the flow of a scenario file."""
    return open_scenario(file, **options).flows[0] if is_scenario_file(file) else load(file, **options)


def open_scenario(file: Path, settings: Iterable[str] = (), **options: Any) -> "Scenario":
    """Read a scenario file, or a flow with no mocks, and apply each ``--set``."""
    from fdlsim.scenario.files import load_scenario
    from fdlsim.scenario.scenario import Scenario

    if not is_scenario_file(file):
        scenario = Scenario(load(file, **options))
    elif options:
        raise click.UsageError(f"{file} is a scenario file: give {' and '.join(options)} in it, under flow")
    else:
        scenario = load_scenario(file)
    changes = changes_of(settings)
    return scenario.vary(changes) if changes else scenario


def echo(text: object, err: bool = False) -> None:
    """Print, with control characters from users' files made visible, so that they cannot drive the terminal."""
    click.echo(str(text).translate(_CONTROLS), err=err)


_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def echo_json(value: Any) -> None:
    """Print JSON. A figure that is unknown or unbounded is null."""
    click.echo(json.dumps(_strict(value), ensure_ascii=False, indent=2))


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_strict, value)]
    if hasattr(value, "tolist"):
        return _strict(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_report(subject: object, path: Path | None, **options: Any) -> None:
    if path is not None:
        from fdlsim.views.pages import report

        report.write_report(subject, path, **options)
