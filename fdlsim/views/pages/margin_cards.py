"""The HTML views of sensitivity and headroom."""

from typing import TYPE_CHECKING

from fdlsim.views.figures import interval, setting_text, written
from fdlsim.views.pages.markup import Html, bullets, folded, headline, join, picture, table, tag
from fdlsim.views.plots import style
from fdlsim.views.plots.tornado_plot import tornado

if TYPE_CHECKING:
    from fdlsim.studies.headroom import Headroom
    from fdlsim.studies.sensitivity import Sensitivity


def sensitivity_card(result: "Sensitivity") -> Html:
    answer, stop, rest = result.statement.partition(". ")
    lead = headline(answer + stop.strip(), rest)
    if not len(result):
        return join(lead, bullets(result.notes))
    rows = result.in_words()
    return join(
        lead,
        picture(style.png(tornado, result), "The effect of each guess"),
        table(list(rows.columns), rows.itertuples(index=False, name=None)),
        bullets(result.notes),
    )


def headroom_card(room: "Headroom") -> Html:
    answer, _, rest = room.statement.partition(": ")
    marks = {room.value: "the last that is met", room.today: "today"}
    rows = [
        (
            setting_text(value),
            tag("b", verdict) if value == room.value else verdict,
            written("on_time", rate),
            interval("on_time", low, high),
            executions,
            marks.get(value, ""),
        )
        for value, verdict, rate, low, high, executions in room.table.itertuples(index=False, name=None)
    ]
    tried = table((room.setting, "verdict", "rate", "interval", "executions", ""), rows)
    return join(headline(f"{answer}:", rest), folded(f"The values tried ({len(rows)})", tried), bullets(room.notes))
