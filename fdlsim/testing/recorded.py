"""The results that an Activity lists in ``raw_results``, in the order in which they are worth trying."""

from collections import Counter
from collections.abc import Hashable

import orjson

from fdlsim.common import values
from fdlsim.common.values import Json
from fdlsim.scenario.activities import Activity


def ranked_results(activity: Activity) -> list[Json]:
    """Return each once: the likeliest of each shape first, since a rare shape is what breaks a flow, then the rest."""
    weights: dict[bytes, float] = {}
    for each in activity.raw_results or ():
        text = orjson.dumps(each.value, None, orjson.OPT_SORT_KEYS)
        weights[text] = weights.get(text, 0) + each.weight
    seen: Counter[Hashable] = Counter()

    def turn(result: Json) -> int:
        seen[shape := _shape(result)] += 1
        return seen[shape]

    return sorted(map(orjson.loads, sorted(weights, key=lambda text: -weights[text])), key=turn)


def _shape(value: Json) -> Hashable:
    if isinstance(value, dict):
        return tuple((key, _shape(part)) for key, part in value.items())
    if isinstance(value, list):
        return frozenset(map(_shape, value))
    return value if isinstance(value, bool) else values.kind(value)
