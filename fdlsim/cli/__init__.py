"""The command line: arguments in, calls to the library out."""

import importlib
import io
import pkgutil
import sys
import warnings
from typing import Any

import click

from fdlsim.cli import commands, common, messages
from fdlsim.cli.invocation import current
from fdlsim.common import build
from fdlsim.common.errors import FdlsimError, did_you_mean


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command {cmd_name!r}.{did_you_mean(cmd_name, self.list_commands(ctx))}")
        return importlib.import_module(f"{commands.__name__}.{cmd_name}").command  # type: ignore[no-any-return]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None:
            current().arguments, current().spellings = list(arguments), messages.spellings_of(command)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        _allow_any_text()
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: common.tell(f"warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except KeyboardInterrupt:  # click would exit with 1, as for a target that is not met
                common.echo("\nInterrupted.", err=True)
                ctx.exit(common.INTERRUPTED)
            except click.UsageError as error:
                raise click.UsageError(messages.with_punctuation_named(error.format_message()), error.ctx) from None
            except FdlsimError as error:
                common.tell(messages.with_punctuation_named(str(error)), err=True)
            except OSError as error:
                common.echo(f"{error.filename}: {error.strerror}" if error.filename else error, err=True)
            ctx.exit(common.BAD_INPUT)


def _allow_any_text() -> None:
    """Write UTF-8 to files and pipes, whatever the code page. A terminal gets escapes for what it cannot show."""
    current().ascii_json = not str(getattr(sys.stdout, "encoding", "")).lower().startswith("utf")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fdlsim", message=f"fdlsim %(version)s ({build.describe()})")
def main() -> None:
    """Run Alibaba CloudFlow FDL flows in virtual time.

    The exit status is 2 for bad input, 1 for a check or target that is not met, 130 if interrupted, and otherwise 0.
    """
