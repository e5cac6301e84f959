"""From any run that breaks an invariant to the likeliest one like it."""

import math
from collections.abc import Iterable, Mapping

from fdlsim.testing.risk.draws import Course, Draw, Spot
from fdlsim.testing.risk.points import Point, Prober

_NEAR_ENOUGH = 0.2  # of a score. Sampling makes up for the rest


def durations_of(course: Course) -> dict[Spot, Draw]:
    return {draw.spot: draw for draw in course.draws if draw.distribution is not None}


def sharpened(prober: Prober, point: Point, turns: int = 3) -> Point:
    """Return a likelier point that still breaks the invariant: with less in it, and no slower than it must be.

    ``turns`` is how often its slowness may be shared out anew, towards the durations that gain most by it.
    """
    point = nearest_on_ray(prober, point)
    draws = durations_of(prober.run(point))
    point = point.at({spot: distance for spot, distance in point.slow.items() if spot in draws})
    point = _without_needless_slowness(prober, point, draws)
    for _ in range(turns):
        turned = point.at(steepest(prober, point, [draws[spot] for spot in point.slow], point.slow), point.distance)
        if len(point.slow) < 2 or not prober.breaks(turned):
            break
        point, before = nearest_on_ray(prober, turned), point.distance
        point = _without_needless_slowness(prober, point, draws)
        if before - point.distance < _NEAR_ENOUGH:
            break
    return without_needless_faults(prober, point)


def nearest_on_ray(prober: Prober, point: Point) -> Point:
    """Return the least slow point, in the same proportions, that still breaks the invariant."""
    low, high = 0.0, 1.0
    while (high - low) * point.distance > _NEAR_ENOUGH:
        middle = (low + high) / 2
        low, high = (low, middle) if prober.breaks(point.at(point.slow, middle)) else (middle, high)
    return point.at(point.slow, high)


def steepest(prober: Prober, point: Point, draws: Iterable[Draw], around: Mapping[Spot, float]) -> dict[Spot, float]:
    """Return the direction, of length 1, in which the slow ones gain the most seconds and the quick ones lose them."""
    gains = {}
    for draw in draws:
        size, sign = abs(around[draw.spot]), math.copysign(1, around[draw.spot])
        gains[draw.spot] = prober.gain(point, draw, sign * max(size - 0.5, 0), sign * (size + 0.5))
    length = math.hypot(*gains.values())
    return {spot: gain / length for spot, gain in gains.items() if gain}


def _without_needless_slowness(prober: Prober, point: Point, draws: Mapping[Spot, Draw]) -> Point:
    """Drop the durations that add least, many at a time, as delta debugging does."""
    pending = [sorted(point.slow, key=lambda spot: abs(prober.gain(point, draws[spot], 0, point.slow[spot])))]
    tries = 0
    while pending and (tries := tries + 1) < 30:
        spots = pending.pop(0)
        fewer = point.at({spot: distance for spot, distance in point.slow.items() if spot not in spots})
        if prober.breaks(fewer):
            point = fewer
        elif len(spots) > 1:
            pending += spots[: len(spots) // 2], spots[len(spots) // 2 :]
    return point


def without_needless_faults(prober: Prober, point: Point) -> Point:
    """Drop each fault for which a little more slowness, or none, makes up. Sampling will bring it in by chance."""
    before = point
    slower = point.at(point.slow, 1 + 2 * _NEAR_ENOUGH / point.distance).slow if point.distance else {}
    for spot in reversed(list(point.faults)[:50]):
        fewer = Point({each: fault for each, fault in point.faults.items() if each != spot}, slower)
        if prober.breaks(fewer):
            point = fewer
    if point is before:
        return point
    reached = {draw.spot for draw in prober.run(point).draws}
    faults = {spot: fault for spot, fault in point.faults.items() if spot in reached}
    return Point(faults, {spot: distance for spot, distance in point.slow.items() if spot in reached})
