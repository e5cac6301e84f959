"""Reviewing flows: every weakness that the checks, the fault search, ``risk`` and ``assess`` can find, in one list."""
