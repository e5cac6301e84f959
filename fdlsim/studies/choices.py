"""What ``tune`` shows of its choice: the candidates, the one passed over, and today's figures beside its own."""

import math
from collections.abc import Mapping

import pandas as pd

from fdlsim.common.wording import listed, percent
from fdlsim.estimates import Verdict, summarize
from fdlsim.results.ends import Ends
from fdlsim.studies.assess import Assessment
from fdlsim.studies.grid import Point
from fdlsim.studies.harms import Objection
from fdlsim.studies.objectives import figures_of
from fdlsim.studies.search import NEAR, CandidateSearch
from fdlsim.studies.tables import table_of, with_other_ends
from fdlsim.studies.trials import Question


def candidates_table(search: CandidateSearch, chosen: Point, confirmed: Mapping[Point, Assessment]) -> pd.DataFrame:
    rows, points = [], sorted(search.trials)
    for point in points:
        row = search.grid.settings(point)
        row.setdefault(search.objective.name, search.score(point).value)
        row["verdict"] = confirmed[point].verdict if point in confirmed else search.verdict(point)
        row |= {"chosen": point == chosen, "today": point == search.grid.today}
        row["objection"] = listed([each.reason for each in search.harmful.get(point, ())])
        rows.append(row | figures_of(search.trials[point][-1]))
    trials = [search.trials[point][-1] for point in points]
    return with_other_ends(table_of(rows, search.grid.addresses), trials, search.runner.question.rate)


def ties_and_front(search: CandidateSearch, chosen: Point, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return those rows of the table. A candidate that does more harm than today is in neither."""

    def near(point: Point) -> bool:
        level = min(len(search.trials[point]), len(search.trials[chosen])) - 1
        own, best = search.score(point, level), search.score(chosen, level)
        # Intervals from a short run overlap everything, so only the winner's last, narrowest one widens the band.
        last = search.score(chosen)
        reach = last.high - last.low if math.isfinite(last.high - last.low) else 0
        return abs(own.value - best.value) <= max(NEAR * abs(best.value), reach)

    points, name = sorted(search.trials), search.objective.name
    harmless = table["objection"] == ""
    tied = pd.Series([point != chosen and near(point) for point in points])
    # A near tie that was dropped early looks cheaper or dearer only by the noise of its short run.
    vague = tied & pd.Series([len(search.trials[point]) <= search.ranking_level for point in points])
    shown = harmless & ~vague if search.objective.measured else harmless
    front = _front(table[shown | table["chosen"]], name)
    ties = table[tied & harmless & (table["verdict"] != "not met")]
    return ties.sort_values(name, key=_prices, kind="stable"), front


def _prices(column: "pd.Series[float]") -> "pd.Series[float]":
    return pd.to_numeric(column, errors="coerce").astype(float).fillna(math.inf)


def _front(table: pd.DataFrame, objective: str) -> pd.DataFrame:
    # By the lower bound at the worst end, or a short and lucky run would beat a long one.
    sure = 1 - table["misses_high"].fillna(table["misses"])
    ordered = pd.DataFrame({"price": _prices(table[objective]), "sure": sure})
    sure = ordered.sort_values(["price", "sure"], ascending=[True, False], kind="stable")["sure"]
    rows = table.loc[sure.index]
    return rows[(sure > sure.cummax().shift(fill_value=-1)) | rows["chosen"]]


def on_passed_over(search: CandidateSearch, chosen: Point, verdict: Verdict) -> str:
    """Return a sentence about the candidate that would have won but for an objection, or nothing."""

    def price(point: Point, level: int) -> float:
        # What is unstated counts against a candidate's misses, so it would hide the very one that looks best.
        is_misses = search.objective.name == "misses"
        return (
            1 - search.merits(point, level).standing.usual.estimate if is_misses else search.score(point, level).value
        )

    def saving(point: Point) -> float:
        level = min(len(search.trials[point]), len(search.trials[chosen])) - 1
        return price(chosen, level) - price(point, level)

    rivals = [
        point
        for point in sorted(search.out - {chosen})
        if search.merits(point).standing.usual.estimate >= search.target and _objections(search, point)
        if saving(point) > 0 or verdict != "met"
    ]
    if not rivals:
        return ""
    best = max(rivals, key=saving)
    reasons, admissions = zip(*_objections(search, best), strict=True)
    return (
        f"Passed over {search.grid.label(best)}: it {listed(list(reasons))}. "
        f"It would compete if {listed(list(admissions))}."
    )


def _objections(search: CandidateSearch, point: Point) -> list[Objection]:
    found, other = search.harmful.get(point, []), search.trials[point][-1].other_end
    if other is None or not other.rate.high < search.target:
        return found
    reason = f"falls to {percent(other.rate.estimate)} if {other.text}"
    return [*found, Objection(reason, f"the scenario says otherwise in {listed(other.settings)}")]


def beside_today(today: Ends, recommended: Ends, question: Question) -> pd.DataFrame:
    """Return both runs' figures, with each task's repeated effects and the share of each ending."""
    sides = {"today": today, "recommended": recommended}
    summaries = {name: summarize(ends.usual.sample, within=question.within) for name, ends in sides.items()}
    figures = {name: {row: each.estimate for row, each in summary.rows.items()} for name, summary in summaries.items()}
    details = pd.DataFrame({name: _details(ends) for name, ends in sides.items()}, dtype=float)
    return pd.concat([pd.DataFrame(figures), details.fillna(0)])


def _details(ends: Ends) -> dict[str, float]:
    count, executions = max(len(ends.usual.sample), 1), ends.results.own.executions
    repeats = {f"repeated_effects of {task}": len(own) / count for task, own in ends.usual.repeats.items()}
    endings = executions[executions["parent"].isna()].groupby(["status", "end_state"], observed=True).size()
    skips = {f"skips of {task}": len(own) / count for task, own in ends.usual.skips.items()}
    return repeats | skips | {f"{status} at {state}": endings[status, state] / count for status, state in endings.index}
