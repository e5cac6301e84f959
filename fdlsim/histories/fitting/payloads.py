"""The inputs and results of a history, thinned to what a scenario file can hold."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

import orjson

from fdlsim.common.values import Json
from fdlsim.histories.fitting.masking import Masker
from fdlsim.histories.history import History
from fdlsim.results.arrivals import arrival_counts, each_arrival
from fdlsim.results.results import Results

_MOST_VALUES, _MOST_BYTES = 200, 200_000  # for the inputs, and for each task
_MOST_REBUILT = 5000  # a simulation must be run again for its payloads


class _Value(NamedTuple):
    """A recorded value, with the options that its execution took at its Choices."""

    text: bytes
    route: Hashable = None


class Payloads:
    def __init__(self, results: Results, masker: Masker | None) -> None:
        self._masker = masker
        self._inputs: list[_Value] = []
        self._results: defaultdict[str, list[_Value]] = defaultdict(list)
        self.polled: set[str] = set()  # tasks whose result changed from one visit to the next
        for replication, count in list(arrival_counts(results).items())[: None if isinstance(results, History) else 1]:
            count = count if isinstance(results, History) else min(count, _MOST_REBUILT)
            for execution in each_arrival(results, replication, count):
                route = execution.choices
                if isinstance(execution.input, dict):
                    self._inputs.append(_Value(_text(execution.input), route))
                last: dict[object, bytes] = {}
                for call in execution.calls():
                    if call.result is not None:
                        self._results[call.state].append(_Value(text := _text(call.result), route))
                        if last.setdefault((call.state, call.item), text) != text:
                            self.polled.add(call.state)

    def inputs(self) -> dict[str, Any]:
        """Return the fields of a Scenario that has the recorded inputs in their proportions, or none."""
        if not self._inputs:
            return {}
        kept = [(self._masked(text, None), weight) for text, weight in _thinned(self._inputs)]
        if len({text for text, _ in kept}) == 1:
            return {"input": orjson.loads(kept[0][0])}
        weights = [round(weight, 4) for _, weight in kept]
        fields: dict[str, Any] = {"input": [orjson.loads(text) for text, _ in kept]}
        return fields if len(set(weights)) == 1 else fields | {"input_weights": weights}

    def results(self, task: str) -> dict[str, Any]:
        """Return the fields of an Activity that gives what the task gave, or none if that is not recorded."""
        counts = Counter(value.text for value in self._results[task])
        fits = len(counts) <= _MOST_VALUES and sum(map(len, counts)) <= _MOST_BYTES
        weights: defaultdict[bytes, float] = defaultdict(int)
        for text, weight in counts.items() if fits else _thinned(self._results[task]):
            weights[self._masked(text, task)] += weight
        if len(weights) == 1:
            return {"raw_result": orjson.loads(next(iter(weights)))}
        likeliest = sorted(weights, key=lambda text: -weights[text])
        entries = [{"value": orjson.loads(text), "weight": round(weights[text], 4)} for text in likeliest]
        return {"raw_results": entries} if entries else {}

    def _masked(self, text: bytes, task: str | None) -> bytes:
        return text if self._masker is None else _text(self._masker.masked(orjson.loads(text), task))


def _text(value: Json) -> bytes:
    return orjson.dumps(value, None, orjson.OPT_SORT_KEYS)


def _thinned(values: list[_Value]) -> list[tuple[bytes, float]]:
    """Return some of the values in their recorded order, each with how many it stands for.

    Each kind keeps at least one, however rare it is, since a rare large input is what makes the tail of the latency.
    """
    room = min(len(values), _MOST_VALUES, _MOST_BYTES * len(values) // sum(len(value.text) for value in values))
    sizes = [_size_class(value.text) for value in values]
    kinds = _grouped([(size, value.route) for size, value in zip(sizes, values, strict=True)])
    if len(kinds) > _MOST_VALUES:
        kinds = _grouped([*sizes])
    kept = []
    for members in kinds:
        count = max(1, round(room * len(members) / len(values)))
        # Evenly from the sorted values, which keeps like ones in proportion.
        ranked = sorted(members, key=lambda position: values[position].text)
        kept += [(ranked[int((k + 0.5) * len(members) / count)], len(members) / count) for k in range(count)]
    return [(values[position].text, weight) for position, weight in sorted(kept)]


def _grouped(kinds: list[Hashable]) -> list[list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for position, kind in enumerate(kinds):
        groups[kind].append(position)
    return list(groups.values())


def _size_class(text: bytes) -> tuple[int, int]:
    """Return the count of array elements to within a fifth, and the kilobytes to within a factor of two."""
    return round(4 * math.log2(1 + _elements(orjson.loads(text)))), (len(text) // 1024).bit_length()


def _elements(value: Json) -> int:
    if isinstance(value, dict):
        return sum(map(_elements, value.values()))
    return len(value) + sum(map(_elements, value)) if isinstance(value, list) else 0
