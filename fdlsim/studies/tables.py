"""Rows of settings and figures as a DataFrame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fdlsim.common.wording import listed
from fdlsim.results.remarks import RATE_NAMES
from fdlsim.studies.trials import Trial


def table_of(rows: Sequence[dict[str, Any]], addresses: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=None if rows else list(addresses))
    for address in addresses:
        values = [row[address] for row in rows]
        if None in values:  # pandas would make it NaN, and the whole numbers beside it floats
            table[address] = pd.Series(values, dtype=object)
    return table


def with_other_ends(table: pd.DataFrame, trials: Sequence[Trial], rate: str) -> pd.DataFrame:
    """Add the rate at the other end of what is unstated, with its interval, if any of the rows leans on that."""
    if not any(trial.other_end for trial in trials):
        return table
    rates = [trial.other_end.rate if trial.other_end else trial.summary[rate] for trial in trials]
    names = [f"{rate}_other_end{suffix}" for suffix in ("", "_low", "_high")]
    return table.join(pd.DataFrame([each[:3] for each in rates], table.index, names))


def on_other_ends(trials: Mapping[str, Trial], rate: str) -> list[str]:
    """Return what must be said of some named rows, if any of them leans on something unstated."""
    leaning = [trial.other_end for trial in trials.values() if trial.other_end]
    if not leaning:
        return []
    fullest = max(leaning, key=lambda end: len(end.settings))
    settings = list(dict.fromkeys(setting for end in leaning for setting in end.settings))
    notes = [
        f"The other end is {RATE_NAMES[rate]} if {fullest.text}. "
        f"The scenario does not say which is so; state {listed(settings)}."
    ]
    usual = {name: trial.summary[rate] for name, trial in trials.items()}
    other = {name: trial.other_end.rate if trial.other_end else usual[name] for name, trial in trials.items()}
    first, second = (max(rates, key=lambda name: np.nan_to_num(rates[name].estimate)) for rates in (usual, other))
    if other[first].high < other[second].estimate:
        notes.append(f"No row is best whatever is unstated: {first} leads, but {second} at the other end.")
    return notes
