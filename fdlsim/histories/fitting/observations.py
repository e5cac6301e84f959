"""What a history shows of one task, sorted into what may be fitted without bias."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fdlsim.common.muting import muted
from fdlsim.histories.fitting.survival import KaplanMeier, fit_duration, persistence_of, rounded
from fdlsim.histories.history import History
from fdlsim.results.attempts import Attempts
from fdlsim.results.results import Results
from fdlsim.runtime.journal import FAILED, SUCCEEDED, TIMED_OUT
from fdlsim.scenario.distributions import Floats

UNNAMED = "Sim.UnnamedError"
_SURE = 1e-4  # the p-value below which a pattern is believed; a history is asked many such questions


def attempts_by_task(results: Results) -> dict[str, pd.DataFrame]:
    """Return each task's attempts. One that is still running has ``ended`` when it was last seen."""
    table = results.attempts
    table = table.assign(ended=Attempts(results.record).ended, is_cold=table["cold_start"] > 0)
    history = results if isinstance(results, History) else None
    if history is not None and not history.timed:
        # So that no drift is seen in times that were never measured.
        table = table.assign(**{name: table[name] - table["scheduled"] for name in ("scheduled", "started", "ended")})
    others = attempts_by_task(history.others) if history is not None and history.others is not None else {}
    return others | {str(state): own for state, own in table.groupby("state", observed=True)}


def rows_of(table: pd.DataFrame) -> pd.DataFrame:
    """Return one task's attempts as ``Observations`` takes them."""
    failed = table["outcome"] == FAILED
    seconds = (table["ended"] - table["started"] - table["cold_start"]).clip(lower=0).round(9)  # NaN if never started
    rows = pd.DataFrame(
        {
            "execution": table["replication"].astype(np.int64) * 2**32 + table["execution"],
            "place": table.groupby(["replication", "execution", "item"], observed=True).ngroup(),
            **{name: table[name] for name in ("state", "visit", "scheduled", "task_list")},
            "elapsed": table["ended"] - table["scheduled"],
            "wait": table["started"].fillna(table["ended"]) - table["scheduled"],
            "seconds": seconds,
            "work": seconds,  # for each unit of its scale, if it has one
            "ended": failed | (table["outcome"] == SUCCEEDED),
            "timed_out": table["outcome"] == TIMED_OUT,
            "error": table["error"].astype(object).fillna(UNNAMED).where(failed, ""),
        }
    )
    # A retry whose first attempt is not in the history must not pass for a first attempt.
    rows["whole"] = table["attempt"].groupby([rows["place"], rows["visit"]]).transform("min") == 1
    return rows


def without_kills(rows: pd.DataFrame, limit: float, code: str) -> pd.DataFrame:
    """Take an attempt that a known limit killed as cut off there, since the limit itself will raise the error."""
    killed = (rows["error"] == code) & (rows["work"] >= 0.99 * limit)
    seconds = rows["work"].mask(killed, limit) if killed.any() else rows["work"]
    return rows.assign(
        seconds=seconds, work=seconds, ended=rows["ended"] & ~killed, error=rows["error"].mask(killed, "")
    )


def _firsts(rows: pd.DataFrame, bad: "pd.Series[bool]") -> pd.DataFrame:
    """Keep each visit's first row, unless the row before was bad: a container's retry is a retry too."""
    follows_bad = bad.groupby(rows["place"]).shift(fill_value=False).astype(bool)
    return rows[~rows.duplicated(["place", "visit"]) & ~follows_bad & (rows["whole"] | (not rows["whole"].any()))]


def _takes_its_own_time(errors: Floats, successes: Floats) -> bool:
    """Tell whether an error comes measurably sooner or later than successes do, and by enough to matter."""
    if len(successes) < 5:
        return False
    typical = np.array([np.median(errors), errors.mean()]), np.array([np.median(successes), successes.mean()])
    if (np.abs(typical[0] - typical[1]) <= 0.2 * typical[1] + 0.002).all():
        return False
    with muted(RuntimeWarning):  # of falling back on the asymptotic test
        return bool(stats.ks_2samp(errors, successes).pvalue < 0.01)


class Observations:
    """Only first attempts are a fair sample. Retries are of the inputs that were slow or failed.

    Attributes:
        at_once: The errors that strike with no work done, such as throttling.
        apart: The seconds of each error that takes its own time, such as a gateway's that comes after a long wait.
        killed: The seconds after which the service itself ends the work, and its error, if it does.
        worked: The attempts that did work, and ``sample`` the first of those in each visit.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        self.at_once: set[str] = set()
        self.apart: dict[str, Floats] = {}
        self.killed: tuple[float, str] | None = None
        successes = rows["work"][rows["ended"] & (rows["error"] == "")]
        usual = successes.median() if len(successes) else rows["work"][~rows["ended"]].median()
        for code, work in rows["work"][rows["error"] != ""].fillna(0).groupby(rows["error"]):
            least, most = work.quantile([0.1, 0.9])
            if most <= 0.002 or (work.median() < 0.15 * usual and stats.binomtest(
                int((work < usual).sum()), len(work), 0.5, "greater").pvalue < 0.2):  # fmt: skip
                self.at_once.add(str(code))
            elif len(work) >= 3 and most <= 1.02 * least and least > 1.2 * usual and rows["work"].max() <= 1.05 * most:
                self.killed = rounded(work.median()), str(code)
            elif _takes_its_own_time(work.to_numpy(), successes.to_numpy()):
                self.apart[str(code)] = work.to_numpy()
        is_usual_work = rows["work"].notna() & ~rows["error"].isin([*self.at_once, *self.apart])
        worked = rows[is_usual_work & (rows["ended"] | (rows["work"] > 0))]
        self.worked = worked.assign(ended=worked["ended"] & (worked["error"] != (self.killed or [None])[-1]))
        self.sample = _firsts(self.worked, ~self.worked["ended"])

    @cached_property
    def durations(self) -> tuple[Any, Any]:
        """The sample's seconds of work, and whether each was seen to end."""
        return self.sample["work"].to_numpy(), self.sample["ended"].to_numpy()

    @cached_property
    def curve(self) -> KaplanMeier:
        return KaplanMeier(*self.durations)

    def persistence(self, correlation: float) -> tuple[float, float]:
        """Return how far retries follow their first attempts, and the standard error of that."""
        worked, curve = self.worked, self.curve
        scores = pd.Series(curve.scores(worked["work"].to_numpy(), worked["ended"].to_numpy()), worked.index)
        firsts = scores.groupby([worked["place"], worked["visit"]]).transform("first")
        # Only the first retry, since a later one also tells of an execution that is slow throughout.
        retried = worked.groupby(["place", "visit"]).cumcount() == 1
        return persistence_of(firsts[retried].to_numpy(float), np.asarray(scores[retried], float), correlation)

    def errors(self, refusals: Collection[str]) -> tuple[dict[str, dict[str, Any]], list[str]]:
        """Return each error's rate, and doubts about them. ``refusals`` are codes that stated limits will raise."""
        unstarted, codes = self.rows["work"].isna(), self.rows["error"]
        # A history may show a refused attempt as one that started, and then failed at once.
        as_started = self.at_once.intersection(refusals) - set(codes[unstarted])
        rows = self.rows[~(unstarted & codes.isin(["", *refusals])) & ~codes.isin(as_started)]
        firsts = _firsts(rows, rows["error"] != "")
        early = firsts["error"].isin([*self.at_once, *self.apart])
        # An error that comes at the end of the work can only be seen in attempts that got there.
        late = firsts[~early & firsts["ended"] & (firsts["error"] != (self.killed or [None])[-1])]
        before = rows["error"].groupby([rows["place"], rows["visit"]]).shift()
        rates, doubts = {}, []
        for code in sorted(set(rows["error"]) - {"", (self.killed or [""])[-1]}):
            at_once = code in self.at_once
            has_own_time = at_once or code in self.apart
            among = firsts if has_own_time else late
            # One that only retries showed is rare, not impossible.
            chance = (among["error"] == code).sum() / max(len(among), 1) or 0.5 / len(rows)
            rates[code] = {"probability": chance * (1 if has_own_time else 1 - early.sum() / max(len(early), 1))}
            rates[code] |= {"at_once": True} if at_once else {}
            if (seconds := self.apart.get(code)) is not None:
                rates[code]["duration"] = fit_duration(seconds, np.ones(len(seconds), bool)).duration
            again = rows["error"][(before == code) & (rows["ended"] | at_once)] == code
            if not again.all():  # with no retry after it, whether it comes again stays unstated
                rates[code]["persistent"] = False
            if len(again) and stats.binomtest(int(again.sum()), len(again), chance, "greater").pvalue < _SURE:
                if again.mean() > 0.9:
                    rates[code]["persistent"] = True
                else:
                    doubts.append(
                        f"{code} struck {chance:.1%} of first attempts, but {again.mean():.0%} of the retries after "
                        "it. The mock has the first rate for both, so it overrates retrying."
                    )
        total = max(1.0, sum(rate["probability"] for rate in rates.values()))
        for rate in rates.values():
            rate["probability"] = float(np.floor(rate["probability"] / total * 1e7) / 1e7)
        return rates, doubts

    def drift(self) -> Iterator[str]:
        """Yield a doubt if the task was not the same throughout the history, as in an outage."""
        rows = _firsts(self.rows, self.rows["error"] != "")
        if len(rows) < 40 or rows["scheduled"].nunique() < len(rows) / 2:
            return
        periods = pd.qcut(rows["scheduled"].rank(method="first"), min(10, len(rows) // 20), labels=False)
        troubled = (rows["error"] != "") | (rows["timed_out"] & rows["work"].notna())
        slow = rows["work"] > rows["work"].quantile(0.75)
        for what, struck in [("failed or timed out", troubled), ("were slow", slow)]:
            counts = pd.crosstab(periods, struck)
            if struck.sum() >= 10 and counts.shape[1] == 2 and stats.chi2_contingency(counts).pvalue < _SURE / 10:
                shares = struck.groupby(periods).mean()
                yield (
                    f"it changed during the history: between {shares.min():.0%} and {shares.max():.0%} of first "
                    f"attempts {what}, by period. The mock spreads that evenly over time, and a replay ties it "
                    "to attempts, not to times, so neither shows whether a backoff outlasts an outage."
                )
                return
