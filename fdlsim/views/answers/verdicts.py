"""The answers of ``assess`` and ``headroom``."""

from dataclasses import replace

import pandas as pd

from fdlsim.common.wording import percent
from fdlsim.estimates import rate_row
from fdlsim.results.summary import SummaryTable
from fdlsim.studies.assess import Assessment
from fdlsim.studies.headroom import Headroom
from fdlsim.views.answers.answer import Answer, first_sentence, folded
from fdlsim.views.answers.privacy import refuse_if_private
from fdlsim.views.answers.runs import run_answer
from fdlsim.views.answers.tables import records
from fdlsim.views.figures import capitalised, interval, label, setting_name, setting_text, written
from fdlsim.views.rendering.parts import Part, Table


def assessment_answer(assessment: Assessment) -> Answer:
    headline, rest = first_sentence(assessment.statement)
    run = run_answer(assessment.results, _with_the_verdicts_range(assessment))
    return replace(
        run,
        headline=headline,
        figures=[rest, *run.figures],
        assumptions=[note for note in run.assumptions if note not in assessment.statement],
        details=[unstated_section(assessment.assumptions), *run.details],
    )


def _with_the_verdicts_range(assessment: Assessment) -> SummaryTable:
    """The verdict's range allows for what is unstated and for looking more than once. Two ranges would confuse."""
    summary = assessment.results.summary_at(assessment.ends, assessment.within)
    row = rate_row(assessment.within)
    standing = assessment.standing
    summary.loc[row, ["estimate", "low", "high"]] = standing.usual.estimate, standing.low, standing.high
    return summary


def unstated_section(assumptions: pd.DataFrame) -> Part:
    rows = [
        (setting, assumed, percent(rate), other, percent(other_rate))
        for setting, assumed, rate, other, other_rate in assumptions.itertuples(index=False, name=None)
    ]
    header = ("Setting", "Assumed", "Share that do well", "Other end", "Share there")
    return folded("What the scenario leaves unstated", Table(header, rows))


def headroom_answer(room: Headroom) -> Answer:
    headline, rest = first_sentence(room.statement)
    marks = {room.value: "last met", room.today: "today"}
    is_lost = room.table["value"].isin([room.low, room.high])
    main = room.table[is_lost | room.table["value"].isin(list(marks))]

    def tried(data: pd.DataFrame) -> Table:
        rows = [
            (
                f"{setting_text(row['value'])}x" if room.is_factor else setting_text(row["value"], room.setting),
                row["verdict"],
                written("on_time", row["rate"]),
                interval("on_time", row["low"], row["high"]),
                marks.get(row["value"], ""),
            )
            for row in records(data)
        ]
        rate = label(rate_row(room.within), room.within)
        header = (capitalised(setting_name(room.setting)), "Target", rate, "Likely range", "")
        return Table(header, rows, [position for position, value in enumerate(data["value"]) if value == room.value])

    def discreetly() -> Answer:
        refuse_if_private(room.setting, room.today)
        return headroom_answer(room)

    details = [folded("Every value that was tried", tried(room.table))]
    return Answer(headline, [rest, tried(main)], room.notes, details, discreetly)
