"""The command line: arguments in, calls to the library out."""

import importlib
import pkgutil
import warnings
from typing import Any

import click

from fdlsim.cli import commands, common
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

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: common.echo(f"warning: {message}", err=True)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except FdlsimError as error:
                common.echo(error, err=True)
            except OSError as error:
                click.echo(f"{error.filename}: {error.strerror}" if error.filename else str(error), err=True)
            ctx.exit(common.BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fdlsim", message=f"fdlsim %(version)s ({build.describe()})")
def main() -> None:
    """Run Alibaba CloudFlow FDL flows in virtual time.

    The exit status is 2 for bad input, 1 for a check or target that is not met, and otherwise 0.
    """
