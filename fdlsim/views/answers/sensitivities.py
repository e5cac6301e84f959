"""The answer of ``sensitivity``."""

import math

from fdlsim.common.wording import points
from fdlsim.studies.sensitivity import NOISE, Sensitivity
from fdlsim.views.answers.answer import Answer, first_sentence, folded
from fdlsim.views.answers.pictures import plotted
from fdlsim.views.answers.tables import records
from fdlsim.views.rendering.parts import Table

_MOST_SHOWN = 5


def sensitivity_answer(result: Sensitivity) -> Answer:
    headline, rest = first_sentence(result.statement)
    if not len(result):
        return Answer(headline, [rest], result.notes)
    full = _full_table(result)
    leaders = [row for row in full.rows if row[-1] != NOISE] or full.rows
    main = Table(full.header, [(*row[:3], "", *row[4:]) for row in leaders[:_MOST_SHOWN]])
    picture = plotted("The effect of each guess", "tornado_plot.tornado", result, instead=main)
    return Answer(headline, [rest, picture], result.notes, [folded("Every guess", full)])


def _full_table(result: Sensitivity) -> Table:
    others = [""] * len(result) if result.other_end is None else [*map(points, result.other_end["difference"])]
    rows = [
        (
            row["setting"],
            row["change"],
            points(row["difference"]),
            "" if math.isnan(row["low"] + row["high"]) else f"{points(row['low'])} to {points(row['high'])}",
            other,
            result.readings[row["setting"]],
        )
        for row, other in zip(records(result), others, strict=True)
    ]
    return Table(("Setting", "Change", "Effect (points)", "Likely range", "Other end", ""), rows)
