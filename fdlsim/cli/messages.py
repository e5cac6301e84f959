"""The library's messages, in the command line's terms.

A library message writes an argument in backticks, as `name=` or `name=value`. Here that becomes the option.
"""

import re
import shlex

import click

from fdlsim.cli.invocation import current
from fdlsim.common.units import full_width_hint

# Messages quote what users wrote, so quotations are matched too, in order to pass over them.
_QUOTATION = r"""(?<!\w)'(?:\\.|[^'\\\n]){0,500}'(?!\w)|"(?:\\.|[^"\\\n]){0,500}\""""
_ARGUMENT = re.compile(rf"{_QUOTATION}|`(?P<keyword>[a-z_]+)=(?P<value>[^`\n]*)`")


def spellings_of(command: click.Command) -> dict[str, str]:
    """Return each option by its parameter's name, which is the library's keyword."""
    return {str(each.name): max(each.opts, key=len) for each in command.params if isinstance(each, click.Option)}


def with_options(message: object) -> str:
    """Return the message with each argument that the running command has an option for called by that option."""
    return _ARGUMENT.sub(_as_option, str(message))


def with_punctuation_named(message: str) -> str:
    """Add a sentence if the message quotes full-width punctuation that was typed in the command."""
    if "full-width" in message:
        return message
    typed = set("".join(current().arguments))
    hint = full_width_hint("".join(typed.intersection(message)))
    return f"{message}\n{hint.strip()}" if hint else message


def _as_option(match: re.Match[str]) -> str:
    option = current().spellings.get(match["keyword"])
    if option is None or _is_users_own(match[0]):
        return match[0]
    value = match["value"].strip("'\"")
    return option if value in ("", "True") else f"{option} {shlex.quote(value)}"


def _is_users_own(text: str) -> bool:
    """Names of files and states are not always in quotes."""
    invocation = current()
    return any(text in each for each in invocation.arguments) or any(
        text.encode() in file.read_bytes() for file in invocation.inputs if file.is_file()
    )
