from pathlib import Path
from typing import Any

import click

import fdlsim
from fdlsim.cli import common, outputs
from fdlsim.views.diagrams.diagram import FORMATS, diagram


@click.command("draw")
@common.file_argument
@click.option("-o", "--out", type=outputs.FILE, help="Write this file, and print nothing.")
@click.option(
    "--format",
    type=click.Choice(list(dict.fromkeys(FORMATS.values()))),
    help="[default: by the ending of --out, or else outline]",
)
@click.option("-n", type=click.IntRange(1), help="Colour by the traffic of so many executions, or by the path of one.")
@common.seed_option
@common.set_option
@common.flow_options
@outputs.force_option
def command(
    file: Path, out: Path | None, format: str | None, n: int | None, seed: int, settings: list[str], **flow: Any
) -> None:
    """Draw a flow, or the flow of a scenario file."""
    options = common.load_options(**flow)
    if format == "png" and out is None:
        raise click.UsageError("a PNG cannot be printed: give --out FILE.png")
    if format is None and out is not None and out.suffix.lower() not in FORMATS:
        raise click.UsageError(f"{out}: the name must end in one of {', '.join(FORMATS)}, or else give --format")
    subject: Any = (
        common.open_scenario(file, settings, **options) if n or settings else common.open_flow(file, **options)
    )
    outputs.check(out)
    if n is not None:
        scenario: Any = subject
        subject = fdlsim.run(scenario, seed=seed) if n == 1 else fdlsim.simulate(scenario, n, seed=seed, progress=False)
    drawing = diagram(subject)
    if out is None:
        common.echo(drawing.content(format or "outline").decode().removesuffix("\n"))
    else:
        outputs.write(out, drawing.content(format or FORMATS[out.suffix.lower()]))
