"""Limits on a rate."""


class TokenBucket:
    """Holds ``size`` tokens, or else a second's worth, and refills at ``rate`` a second."""

    def __init__(self, rate: float, size: float | None = None) -> None:
        self._interval = 1 / rate
        self._burst = (max(size or rate, 1.0) - 1) / rate
        self._full_at = 0.0

    def reset(self) -> None:
        self._full_at = 0.0

    def delay(self, now: float) -> float:
        """Return the seconds until there is a token."""
        wait = self._full_at - self._burst - now
        return wait if wait > 1e-9 + 1e-14 * now else 0.0

    def take(self, now: float) -> None:
        if not self.delay(now):  # so that float error, once forgiven, does not add up
            self._full_at = min(self._full_at, now + self._burst)
        self._full_at = max(self._full_at, now) + self._interval
