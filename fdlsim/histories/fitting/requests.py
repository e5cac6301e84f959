"""The requests that functions served. One attempt of an asynchronous task may make several."""

from collections.abc import Iterator

import pandas as pd

from fdlsim.histories.history import History
from fdlsim.histories.model import Invocation
from fdlsim.results.attempts import INVOCATIONS, Attempts
from fdlsim.results.results import Results
from fdlsim.results.story import item_text
from fdlsim.runtime.journal import attempt_of
from fdlsim.scenario.scenario import Scenario


def simulated_requests(results: Results) -> pd.DataFrame:
    """Return those that reached an instance, as a table of attempts with ``function`` and ``is_cold`` besides."""
    record = results.record
    rows = Attempts(record, INVOCATIONS)
    labels = [attempt_of(record.labels[site]) for site in rows.site.tolist()]
    notes = [record.notes[note] for note in rows.note.tolist()]
    table = pd.DataFrame(
        {
            **{name: rows.rows[name] for name in ("replication", "execution")},
            **{name: [getattr(label, name) for label in labels] for name in ("state", "visit", "attempt")},
            **{name: [getattr(note, name) for note in notes] for name in ("outcome", "error")},
            "item": [item_text(label.item) for label in labels],
            "task_list": [label.state for label in labels],
            "function": [note.task_list for note in notes],
            "scheduled": rows.scheduled,
            "started": rows.scheduled,
            "ended": rows.ended,
            "cold_start": rows.started - rows.scheduled,
            "is_cold": rows.started > rows.scheduled,
        }
    )
    return table.dropna(subset="cold_start").sort_values(["replication", "execution", "scheduled"], ignore_index=True)


def logged_requests(results: Results, scenario: Scenario) -> pd.DataFrame | None:
    """Return the same of a request log, with the scenario's names for its functions; or None of any other history."""
    recorded = results.recorded.values() if isinstance(results, History) else ()
    if not recorded or not all(one.invocations and one.invocations[0].function for own in recorded for one in own):
        return None
    assert isinstance(results, History)
    called, functions = scenario.called_functions, {task: call.function for task, call in scenario.function_calls}
    rows = []
    for number, invocation in _logged(results):
        call, name = invocation.call, invocation.function or ""
        # Function Compute 3 calls the function of an older service `service$function`.
        known = next((each for each in (name, name.rpartition("$")[2]) if each in called), None)
        function = known or (functions.get(call.state, name) if results.flow else name)
        facts = call.attempt, call.outcome, call.error, call.started, call.ended, call.cold_start
        rows.append((number, function, *facts, invocation.is_cold))
    names = ["execution", "function", "attempt", "outcome", "error", "started", "ended", "cold_start", "is_cold"]
    table = pd.DataFrame(rows, columns=names).sort_values(["execution", "started"], ignore_index=True)
    return table.assign(replication=0, state=table["function"], item="", visit=1, scheduled=table["started"])


def _logged(log: History) -> Iterator[tuple[int, Invocation]]:
    """Yield each request with the number of its id. Those that were set aside are of functions that tasks share."""
    parts = [log] if log.others is None else [log, log.others]
    ids = (one for part in parts for own in part.recorded.values() for one in own)
    for number, one in enumerate(ids):
        yield from ((number, invocation) for invocation in one.invocations)
