"""Whether a target is met, and how to keep asking as a sample grows."""

from typing import Literal

from fdlsim.estimates.intervals import Estimate, check_confidence

Verdict = Literal["met", "not met", "undecided"]


def verdict(estimate: Estimate, target: float, *, at_most: bool = False) -> Verdict:
    """Judge a target by the whole interval: a floor, as for a rate, or with ``at_most`` a ceiling, as for a p99."""
    low, high, target = (-estimate.high, -estimate.low, -target) if at_most else (estimate.low, estimate.high, target)
    if low >= target:
        return "met"
    return "not met" if high < target else "undecided"


def looks(first: int, cap: int, confidence: float = 0.95) -> list[tuple[int, float]]:
    """Return the sample sizes at which to look, doubling up to the cap, each with the confidence to use there.

    The chances of error add up to ``1 - confidence``, so it is safe to stop at any look for any reason.
    The last look gets half, since close cases are decided there.
    """
    check_confidence(confidence)
    if first < 1 or cap < 1:
        raise ValueError(f"The first size is {first!r} and the cap is {cap!r}, but both must be 1 or more.")
    early = [first * 2**step for step in range(int(cap).bit_length()) if first * 2**step < cap]
    if not early:
        return [(cap, confidence)]
    half = (1 - confidence) / 2
    return [*((size, 1 - half / len(early)) for size in early), (cap, 1 - half)]
