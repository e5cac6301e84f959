"""What is known about the command that is running, for the parts that check its outputs and word its messages."""

from dataclasses import dataclass, field
from pathlib import Path

import click


@dataclass
class Invocation:
    """One use of a command.

    Attributes:
        arguments: As they were typed.
        spellings: What to call each keyword of the library, such as ``--var`` for ``variables``.
        inputs: The flows, scenarios and other such files that it has read.
        ascii_json: Whether the program that reads its output may not expect UTF-8.
    """

    arguments: list[str] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    history_files: list[Path] = field(default_factory=list)
    history_folders: list[Path] = field(default_factory=list)
    force: bool = False
    verbose: bool = False
    ascii_json: bool = False


def current() -> Invocation:
    context = click.get_current_context(silent=True)  # a warning may come from another thread, which has none
    return Invocation() if context is None else context.find_root().ensure_object(Invocation)
