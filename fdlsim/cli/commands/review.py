import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fdlsim.checks.findings import Finding
from fdlsim.cli import common
from fdlsim.cli.invocation import current
from fdlsim.reviews.revisions import Revision, repository_of
from fdlsim.reviews.settings import Selector, SettingsError, committed_ignores

if TYPE_CHECKING:
    from fdlsim.reviews.project import Report

_SELECTOR = "CODE[:FILE[:STATE]]"


def _selectors(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> list[Selector]:
    try:
        return [Selector.parse(text, Path.cwd()) for text in given]
    except SettingsError as error:
        raise click.BadParameter(str(error)) from None


@click.command("review")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path))
@click.option("--base", metavar="REV", help="Report what is new or mended since this Git revision, and how SLOs moved.")
@click.option("--format", type=click.Choice(["text", "markdown", "json", "sarif"]), default="text", show_default=True)
@click.option("--ignore", multiple=True, metavar=_SELECTOR, callback=_selectors, help="Leave these findings out.")
@click.option("--show", multiple=True, metavar=_SELECTOR, callback=_selectors, help="Print their runs and tests.")
@click.option("--jobs", type=click.IntRange(min=1), help="Processes to use.  [default: one for each core]")
@common.seed_option
@common.verbose_option
def command(
    paths: Sequence[Path],
    base: str | None,
    format: str,
    ignore: list[Selector],
    show: list[Selector],
    jobs: int | None,
    seed: int,
) -> None:
    """List the weaknesses of the flows in some files and folders, by default the current one.

    Exit with 1 on an error or a warning. With --base, only on a new one, or on an SLO that is no longer met.
    """
    from fdlsim.reviews.changes import review_since
    from fdlsim.reviews.discovery import discover
    from fdlsim.reviews.project import report_of, review_each

    paths = paths or [Path()]
    ignore += [each for start in _starts(paths) for each in committed_ignores(start)]
    with contextlib.ExitStack() as stack:
        if base is None:
            subjects = discover(paths)
            outcomes = review_each(subjects, _any_of(ignore), seed=seed, jobs=jobs or -1)
            report = report_of(subjects, outcomes, _any_of(ignore))
        else:
            paths = [path.resolve() for path in paths]
            revision = _revision(base, paths)
            if not Path.cwd().is_relative_to(revision.root):
                stack.enter_context(contextlib.chdir(revision.root))
            report = review_since(revision, paths, _any_of(ignore), seed=seed, jobs=jobs or -1)
        _print(report, format, _any_of(show), paths[0])
    if not report.passes:
        raise click.exceptions.Exit(common.NOT_MET)


def _starts(paths: Sequence[Path]) -> list[Path]:
    """Return the folders from which to look for settings."""
    return list(dict.fromkeys(Path(os.path.abspath(path if path.is_dir() else path.parent)) for path in paths))


def _any_of(selectors: Sequence[Selector]) -> Callable[[Finding], bool]:
    distinct = set(selectors)
    return lambda finding: any(selector.matches(finding) for selector in distinct)


def _revision(name: str, paths: Sequence[Path]) -> Revision:
    revision = Revision.named(name, paths[0])
    for path in paths:
        if not path.is_relative_to(revision.root):
            raise click.UsageError(f"--base takes paths of one repository, but {path} is outside {revision.root}")
    return revision


def _print(report: "Report", format: str, shows: Callable[[Finding], bool], path: Path) -> None:
    from fdlsim.views.answers.reviews import as_comment, report_answer
    from fdlsim.views.findings import records, sarif
    from fdlsim.views.rendering import terminal

    match format:
        case "text":  # never wrapped, since editors read its lines
            told = report_answer(report, shows)
            common.echo(terminal.as_text(told.headline, told.parts, None if current().verbose else "--verbose"))
        case "markdown":
            common.echo(as_comment(report_answer(report, shows)).rstrip())
        case "json":
            common.echo_json(records.as_json(report))
        case "sarif":
            common.echo_json(sarif.as_sarif(report, repository_of(path) or Path.cwd()))
