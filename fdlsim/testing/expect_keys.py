"""Spotting an ``expect`` block in a file, cheaply: the rest of fdlsim is imported only for a file that has one."""

import re
from difflib import get_close_matches

_KEYS = re.compile(r"""(?:^|[{,])[ \t]*["']?([\w-]+)["']?[ \t]*:""", re.MULTILINE)


def resembles_expect(key: str) -> bool:
    """A misspelt block must be collected too, to be refused: its tests would otherwise never run, and nobody know."""
    return "expect" in key.lower() or bool(get_close_matches(key.lower(), ["expect"], cutoff=0.65))


def mentions_expect(text: str) -> bool:
    """Tell whether YAML or JSON text seems to have such a key, at any depth, without parsing it."""
    return any(map(resembles_expect, set(_KEYS.findall(text))))
