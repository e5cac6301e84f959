"""The seconds that the service itself spent on each visit, outside any task or timer."""

from collections import defaultdict

from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Wait
from fdlsim.histories.history import History
from fdlsim.results.results import Results
from fdlsim.results.story import item_text

Key = tuple[int, int, str, str, int]  # replication, execution, state, item as the tables write it, and visit


def overheads(results: Results, flow: Flow) -> dict[Key, float]:
    """Only CloudFlow's events show this, and a simulation that had deciders."""
    if not isinstance(flow, Flow):
        return {}
    found: defaultdict[Key, float] = defaultdict(float)
    if not isinstance(results, History):
        table = results.decisions.dropna(subset="ended")
        keys = table[["replication", "execution", "state", "item", "visit"]].itertuples(index=False, name=None)
        for key, seconds in zip(keys, (table["ended"] - table["scheduled"]).tolist(), strict=True):
            found[key] += seconds
        return found
    for replication, executions in results.recorded.items():
        for number, recorded in enumerate(executions):
            for visit in recorded.visits if recorded.source == "CloudFlow" else ():
                # Timers are set in whole seconds, so the rest of a Wait is the service's.
                waits = isinstance(flow.states.get(visit.state), Wait) or visit.type.lower() == "wait"
                idle = max(0.0, visit.idle - round(visit.idle)) if waits else visit.idle
                found[replication, number, visit.state, item_text(visit.item), visit.visit] = round(
                    visit.overhead + idle, 6
                )
    return found
