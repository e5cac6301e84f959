"""The answers of ``critical_path`` and ``why_slow``."""

from fdlsim.common.wording import duration, percent
from fdlsim.results.critical_path import PARTS, CriticalPath, WhySlow
from fdlsim.views.answers.answer import Answer, folded
from fdlsim.views.answers.tables import Column, table_of
from fdlsim.views.figures import written_change
from fdlsim.views.plots.part_names import PART_NAMES

_MOST_ROWS = 8


def critical_path_answer(path: CriticalPath) -> Answer:
    total = path["total"].sum()
    if not total > 0:
        return Answer("The execution took no time.", assumptions=path.notes)
    state = str(path["total"].idxmax())
    seconds, part = path["total"][state], str(path.loc[[state], list(PARTS)].sum().idxmax())
    columns: dict[str, Column] = {"state": ("State", str)}
    columns |= {name: (PART_NAMES[name].capitalize(), _or_blank) for name in PARTS} | {"total": ("Total", duration)}
    return Answer(
        f"{state} took {duration(seconds)} of the {duration(total)} ({percent(seconds / total)}), "
        f"mostly in {PART_NAMES[part]}.",
        table_of(path.reset_index(), columns, 60),
        path.notes,
    )


def _or_blank(seconds: float) -> str:
    return duration(seconds) if seconds else ""


def why_slow_answer(table: WhySlow) -> Answer:
    data = table.reset_index()
    columns: dict[str, Column] = {
        "state": ("State", str),
        "part": ("Time in", PART_NAMES.__getitem__),
        "median": ("Typical", duration),
        "slowest": ("Slowest", duration),
        "difference": ("Difference", lambda seconds: written_change("mean", seconds)),
    }
    rest = folded("Every state", *table_of(data, columns, 500)) if len(data) > _MOST_ROWS else None
    return Answer(_why(table), table_of(data.head(_MOST_ROWS), columns), table.notes, [rest])


def _why(table: WhySlow) -> str:
    typical, slowest = table["median"].sum(), table["slowest"].sum()
    if not len(table):
        return "No execution both finished and took any time."
    if table.troubles:
        return f"Overload makes even typical executions slow: they take {duration(typical)}. {table.troubles[0]}"
    if duration(slowest) == duration(typical):
        return f"The slowest executions take no longer than typical ones: {duration(slowest)}."
    state, part = table.index[0]
    return (
        f"{state} adds most to slow executions: {duration(table['difference'].iloc[0])} more in {PART_NAMES[part]}. "
        f"They take {duration(slowest)}, and typical ones {duration(typical)}."
    )
