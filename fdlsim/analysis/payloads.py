"""The inputs and results of a history, thinned to what a scenario file can hold."""

from collections import Counter, defaultdict
from typing import Any

import orjson

from fdlsim.history.arrivals import arrival_counts, each_arrival
from fdlsim.history.recorded.results import History
from fdlsim.history.results import Results
from fdlsim.language.model import Json

_MOST_VALUES, _MOST_BYTES = 200, 200_000  # for the inputs, and for each task
_MOST_REBUILT = 500  # a simulation must be run again for its payloads


class Payloads:
    def __init__(self, results: Results) -> None:
        self._inputs: list[bytes] = []
        self._results: defaultdict[str, list[bytes]] = defaultdict(list)
        self.polled: set[str] = set()  # tasks whose result changed from one visit to the next
        for replication, count in list(arrival_counts(results).items())[: None if isinstance(results, History) else 1]:
            count = count if isinstance(results, History) else min(count, _MOST_REBUILT)
            for execution in each_arrival(results, replication, count):
                if isinstance(execution.input, dict):
                    self._inputs.append(_text(execution.input))
                last: dict[object, bytes] = {}
                for call in execution.calls():
                    if call.result is not None:
                        self._results[call.state].append(text := _text(call.result))
                        if last.setdefault((call.state, call.item), text) != text:
                            self.polled.add(call.state)

    def inputs(self) -> list[Json]:
        """Return inputs to cycle through, in their recorded proportions."""
        return [
            orjson.loads(text) for text in (self._inputs[:1] if len(set(self._inputs)) == 1 else _thinned(self._inputs))
        ]

    def results(self, task: str) -> dict[str, Any]:
        """Return the fields of an Activity that gives what the task gave, or none if that is not recorded."""
        counts = Counter(self._results[task])
        if len(counts) > _MOST_VALUES or sum(map(len, counts)) > _MOST_BYTES:
            counts = Counter(_thinned(self._results[task]))
        if len(counts) == 1:
            return {"raw_result": orjson.loads(next(iter(counts)))}
        entries = [{"value": orjson.loads(text), "weight": count} for text, count in counts.most_common()]
        return {"raw_results": entries} if entries else {}


def _text(value: Json) -> bytes:
    return orjson.dumps(value, None, orjson.OPT_SORT_KEYS)


def _thinned(texts: list[bytes]) -> list[bytes]:
    """Take evenly from the sorted values, which keeps like ones in proportion, and leave them in recorded order."""
    if not texts:
        return []
    count = max(1, min(len(texts), _MOST_VALUES, _MOST_BYTES * len(texts) // sum(map(len, texts))))
    ranked = sorted(range(len(texts)), key=texts.__getitem__)
    return [texts[at] for at in sorted(ranked[int((each + 0.5) * len(texts) / count)] for each in range(count))]
