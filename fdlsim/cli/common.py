"""Arguments and output that the commands share. Importing this does not import NumPy or pandas."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fdlsim.cli import outputs
from fdlsim.cli.invocation import current
from fdlsim.cli.messages import with_options
from fdlsim.cli.values import assignments as assignments
from fdlsim.cli.values import changes_of
from fdlsim.common.errors import DefinitionError
from fdlsim.fdl.document import parse_document, read_text
from fdlsim.fdl.flow import Flow, dialect_of
from fdlsim.fdl.loading import load

if TYPE_CHECKING:
    from fdlsim.scenario.scenario import Scenario

Function = TypeVar("Function", bound=Callable[..., Any])

NOT_MET, BAD_INPUT, INTERRUPTED = 1, 2, 130


file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
seed_option = click.option("--seed", type=int, default=0, show_default=True, help="The same seed repeats the run.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
set_option = click.option(
    "--set", "settings", multiple=True, metavar="ADDRESS=VALUE", help="Change a setting, as in states.Charge.Timeout=8."
)
report_option = click.option(
    "--report", type=outputs.FILE, metavar="FILE", help="Write one page: HTML, or Markdown if FILE ends in .md."
)


def _note_verbose(context: click.Context, parameter: click.Parameter, given: bool) -> None:
    current().verbose = given


verbose_option = click.option(
    "-v", "--verbose", is_flag=True, expose_value=False, callback=_note_verbose, help="Print the details too."
)


def stacked(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


flow_options = stacked(
    click.option(
        "--mode",
        type=click.Choice(["Standard", "Express"], case_sensitive=False),
        help="How CloudFlow runs the flow.  [default: Standard]",
    ),
    click.option("--name", help="Which flow, in a file that holds several."),
    click.option("--var", "variables", multiple=True, metavar="NAME=VALUE", help="Fill a ${NAME} placeholder."),
)
table_options = stacked(
    click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write the tables into this folder."),
    click.option(
        "--format", type=click.Choice(["csv", "parquet"]), default="csv", show_default=True, help="Of the tables."
    ),
)


def load_options(mode: str | None, name: str | None, variables: Iterable[str]) -> dict[str, Any]:
    """Return the arguments of ``load`` that were given."""
    options = {"mode": mode, "name": name, "variables": assignments(variables, "--var")}
    return {key: value for key, value in options.items() if value}


def is_scenario_file(file: Path) -> bool:
    try:
        written = parse_document(read_text(file), str(file)).value
    except DefinitionError:
        return False  # `load` reads more than YAML, and says what is wrong with the rest
    return isinstance(written, dict) and dialect_of(written) is None and bool(written.keys() & {"flow", "activities"})


def load_flow(file: Path, **options: Any) -> Flow:
    flow = load(file, **options)
    _note_inputs(flow)
    return flow


def _note_inputs(flow: Flow) -> None:
    """A template may keep the definition in a second file, and Terraform its variables in any file of the module."""
    if flow.source is None:
        return
    loaded = Path(flow.source.path)
    module = [*loaded.parent.glob("*.tf"), *loaded.parent.glob("*.tfvars")] if loaded.suffix == ".tf" else []
    current().inputs += [Path(flow.file), loaded, *module]


def open_flow(file: Path, **options: Any) -> Flow:
    """Read a flow, or the flow of a scenario file."""
    return open_scenario(file, **options).flows[0] if is_scenario_file(file) else load_flow(file, **options)


def open_scenario(file: Path, settings: Iterable[str] = (), **options: Any) -> "Scenario":
    """Read a scenario file, or a flow with no mocks, and apply each ``--set``."""
    from fdlsim.scenario.scenario import Scenario

    if not is_scenario_file(file):
        scenario = Scenario(load_flow(file, **options))
    elif options:
        raise click.UsageError(f"{file} is a scenario file: give {' and '.join(options)} in it, under flow")
    else:
        scenario = _load_scenario(file)
    changes = changes_of(settings)
    return scenario.vary(changes) if changes else scenario


def _load_scenario(file: Path) -> "Scenario":
    from fdlsim.scenario.files import load_scenario

    invocation = current()
    invocation.inputs.append(file)
    invocation.spellings |= {key: f"`{key}` under the scenario's `flow`" for key in ("mode", "name", "variables")}
    scenario = load_scenario(file)
    for flow in scenario.flows:
        _note_inputs(flow)
    return scenario


def scenario_beside(file: Path, name: str | None, ending: str) -> Path:
    """Return where to write a scenario for a flow. ``name`` tells apart the flows of one file."""
    chosen = "." + re.sub(r"[^\w-]", "_", name) if name else ""
    return file.with_name(f"{file.stem.removesuffix('.scenario')}{chosen}{ending}")


def show(result: object) -> None:
    """Print a result's answer, or an Answer: styled and wrapped on a terminal, and otherwise plain."""
    from fdlsim.views.display import answer
    from fdlsim.views.rendering import terminal

    told = answer(result).reworded(with_options)
    more = None if current().verbose else "--verbose"
    if sys.stdout.isatty():
        terminal.print_styled(told.headline, told.parts, more)
    else:
        echo(terminal.as_text(told.headline, told.parts, more))


def tell(message: object, err: bool = False) -> None:
    """Print what the library has to say, which may name its arguments."""
    echo(with_options(message), err)


def echo(text: object, err: bool = False) -> None:
    """Print, with control characters from users' files made visible, so that they cannot drive the terminal."""
    click.echo(str(text).translate(_CONTROLS), err=err)


_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def echo_json(value: Any) -> None:
    """Print JSON. A figure that is unknown or unbounded is null."""
    text = json.dumps(_strict(value), ensure_ascii=current().ascii_json, indent=2)
    click.echo(text.translate(_JSON_CONTROLS))


_JSON_CONTROLS = {code: f"\\u{code:04x}" for code in range(127, 160)}  # JSON allows these, but a terminal obeys them


def told(sentences: Iterable[str]) -> list[str]:
    """Return the library's notes as ``tell`` would print them, for JSON."""
    return [*map(with_options, sentences)]


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_strict, value)]
    if hasattr(value, "tolist"):
        return _strict(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
