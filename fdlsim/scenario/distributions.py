"""Distributions of durations. Each maps uniform draws to seconds, so two scenarios can share their draws."""

import math
import numbers
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from fdlsim.common import units
from fdlsim.common.errors import did_you_mean
from fdlsim.scenario.schema import (
    Fields,
    NotNegative,
    Number,
    PositiveSeconds,
    Probability,
    Seconds,
    Spec,
    Weight,
    constructor,
    tagged,
    within,
)

Floats: TypeAlias = NDArray[np.float64]


class Distribution(Spec):
    def quantile(self, shares: Floats) -> Floats:
        """Return the seconds for each uniform draw in (0, 1)."""
        raise NotImplementedError

    def ranked(self) -> "Distribution":
        """Return the same distribution, laid out so that a higher draw is a slower one."""
        return self


def seconds_at(duration: "float | Distribution", shares: Floats) -> Floats:
    """Like ``Distribution.quantile``, for a constant too."""
    return duration.quantile(shares) if isinstance(duration, Distribution) else np.full(len(shares), duration)


def checked_seconds(value: Any) -> float:
    """Return a duration as a float, or raise ValueError."""
    # The usual types first, since testing for an abstract class is slow.
    real = type(value) in (float, int) or (
        isinstance(value, numbers.Real) and not isinstance(value, bool | np.timedelta64)
    )
    if not (real and 0 <= float(value) < math.inf):
        raise ValueError(f"must be a finite number of seconds, 0 or more, not {reprlib.repr(value)}")
    return float(value)


def as_seconds(value: Any) -> float:
    """Like ``checked_seconds``, and text such as ``"200ms"`` too."""
    return checked_seconds(units.seconds(value) if isinstance(value, str) else value)


def named_seconds(name: str, value: object) -> float:
    """Check an argument, and name it in the error."""
    try:
        return as_seconds(value)
    except ValueError as error:
        raise within((name,), error) from None


def optional_seconds(name: str, value: float | None) -> float | None:
    return None if value is None else named_seconds(name, value)


def as_duration(value: Any) -> "float | Distribution":
    if isinstance(value, Distribution):
        return value
    if isinstance(value, Mapping):
        kinds = [kind for kind in Distribution.__subclasses__() if kind.tag]
        return tagged(value, kinds, "a distribution")  # type: ignore[return-value]
    if hasattr(value, "ppf") and hasattr(value, "dist"):
        return Scipy(name=value.dist.name, args=value.args, keywords=value.kwds, frozen=value)
    if hasattr(value, "ppf") or hasattr(value, "icdf"):
        return Scipy(name=type(value).__name__, frozen=value)
    return as_seconds(value)


Duration = Annotated[float | Distribution, PlainValidator(as_duration)]


class _HasPpf(Protocol):
    """A frozen distribution of ``scipy.stats``."""

    @property
    def ppf(self) -> Any: ...


class _HasIcdf(Protocol):
    """A random variable of ``scipy.stats``, which is its newer kind of distribution."""

    @property
    def icdf(self) -> Any: ...


DurationLike = float | str | Distribution | Fields | _HasPpf | _HasIcdf  # what may be given for a Duration


class Lognormal(Distribution):
    """A duration that is usually near its median, and now and then much longer, as most services' are.

    Give the median and exactly one of ``sigma``, ``p95`` and ``p99``. Times are seconds, or text such as ``"200ms"``.

    Args:
        median: The time that half of the calls stay within.
        sigma: The standard deviation of the time's logarithm. At 1, the p99 is about ten times the median.
        p95: The time that 95% of the calls stay within.
        p99: The time that 99% of the calls stay within.
        p50: Another name for ``median``.

    Example:
        >>> import fdlsim as fs
        >>> quote = fs.Activity(duration=fs.lognormal(median="200ms", p95=1))
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": quote})
        >>> fs.simulate(scenario, 10_000).executions["duration"].quantile([0.5, 0.95]).round(1).tolist()
        [0.2, 1.0]
    """

    tag = "lognormal"
    positional = ("median",)
    alternatives = ("sigma", "p95", "p99")
    synonyms: ClassVar[dict[str, str]] = {"p50": "median"}

    median: PositiveSeconds
    sigma: NotNegative | None = None
    p95: PositiveSeconds | None = None
    p99: PositiveSeconds | None = None

    @constructor
    def __init__(
        self,
        median: float | str | None = None,
        *,
        sigma: float | None = None,
        p95: float | str | None = None,
        p99: float | str | None = None,
        p50: float | str | None = None,
    ) -> None: ...

    @model_validator(mode="after")
    def _one_spread(self) -> Self:
        if sum(getattr(self, name) is not None for name in self.alternatives) != 1:
            raise ValueError("a lognormal needs exactly one of sigma, p95 and p99")
        if self.spread < 0:
            raise ValueError(f"{'p95' if self.p95 else 'p99'} must be at least the median, {self.median:g}")
        return self

    @property
    def spread(self) -> float:
        """The standard deviation of the logarithm, however it was given."""
        if self.sigma is not None:
            return self.sigma
        share, seconds = (0.95, self.p95) if self.p95 else (0.99, self.p99 or 0)
        return math.log(seconds / self.median) / NormalDist().inv_cdf(share)

    def quantile(self, shares: Floats) -> Floats:
        from scipy.special import ndtri

        return self.median * np.exp(self.spread * ndtri(shares))


class Exponential(Distribution):
    """A duration that is as likely to end in the next second however long it has lasted, as in queueing formulas.

    Args:
        mean: The average, in seconds or as text such as ``"200ms"``.

    Example:
        >>> import fdlsim as fs
        >>> quote = fs.Activity(duration=fs.exponential(mean=0.3))
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": quote})
        >>> print(round(fs.simulate(scenario, 10_000).executions["duration"].mean(), 1))
        0.3
    """

    tag = "exponential"
    positional = ("mean",)

    mean: PositiveSeconds

    @constructor
    def __init__(self, mean: float | str) -> None: ...

    def quantile(self, shares: Floats) -> Floats:
        return -self.mean * np.log(1 - shares)


class Uniform(Distribution):
    """A duration that is equally likely to be anything between two times.

    Args:
        low: The shortest, in seconds or as text such as ``"200ms"``.
        high: The longest.

    Example:
        >>> import fdlsim as fs
        >>> quote = fs.Activity(duration=fs.uniform(1, 3))
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": quote})
        >>> fs.simulate(scenario, 1000).executions["duration"].agg(["min", "max"]).round(1).tolist()
        [1.0, 3.0]
    """

    tag = "uniform"
    positional = ("low", "high")

    low: Seconds
    high: Seconds

    @constructor
    def __init__(self, low: float | str, high: float | str) -> None: ...

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) must not exceed high ({self.high:g})")
        return self

    def quantile(self, shares: Floats) -> Floats:
        return self.low + (self.high - self.low) * shares


def as_list(value: Any) -> Any:
    """Let NumPy arrays and pandas columns stand for lists."""
    return value.tolist() if hasattr(value, "tolist") else value


class Empirical(Distribution):
    """A duration that is picked from times that you measured, each as likely as the next.

    It never gives a time that was not measured, so it says nothing of a timeout beyond the longest.

    Args:
        samples: The times in seconds, as a list, a NumPy array or a pandas column.

    Example:
        >>> import fdlsim as fs
        >>> quote = fs.Activity(duration=fs.empirical([0.2, 0.3, 1.1]))
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": quote})
        >>> sorted(set(fs.simulate(scenario, 100).executions["duration"]))
        [0.2, 0.3, 1.1]
    """

    tag = "empirical"
    positional = ("samples",)

    samples: Annotated[
        tuple[Seconds, ...], Field(min_length=1), BeforeValidator(as_list), AfterValidator(lambda x: tuple(sorted(x)))
    ]

    @constructor
    def __init__(self, samples: "Iterable[float | str]") -> None: ...

    def quantile(self, shares: Floats) -> Floats:
        positions = (shares * len(self.samples)).astype(np.intp).clip(max=len(self.samples) - 1)
        return np.array([self.samples[position] for position in positions.tolist()])


class Part(Spec):
    weight: Weight
    duration: Duration


PartLike = tuple[float | str, DurationLike] | Part | Fields


class Mixture(Distribution):
    """A duration that is one of several, such as a cache's hit or its miss.

    Args:
        *parts: Pairs of a weight and a duration, or one list of them. Weights are relative, so they need not add up
            to 1. A duration is seconds, text such as ``"200ms"``, or another distribution.

    Example:
        >>> import fdlsim as fs
        >>> quote = fs.Activity(duration=fs.mixture((0.9, "100ms"), (0.1, fs.uniform(2, 3))))
        >>> scenario = fs.Scenario(fs.load("flows/storm.yaml"), activities={"Quote": quote})
        >>> slow = fs.simulate(scenario, 10_000).executions["duration"] >= 2
        >>> print(f"{slow.mean():.0%}")
        10%
    """

    tag = "mixture"

    parts: Annotated[tuple[Part, ...], Field(min_length=1)]

    @constructor
    def __init__(self, *parts: "PartLike | Sequence[PartLike]") -> None: ...

    @classmethod
    def _with_positions(cls, values: tuple[Any, ...], fields: dict[str, Any]) -> dict[str, Any]:
        listed = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        parts = [
            dict(zip(Part.model_fields, part, strict=False)) if isinstance(part, list | tuple) else part
            for part in listed
        ]
        return fields | {"parts": parts}

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if not any(part.weight for part in self.parts):
            raise ValueError("a mixture needs a weight above 0")
        return self

    def ranked(self) -> Distribution:
        return Mixture(sorted(self.parts, key=lambda part: seconds_at(part.duration, np.array([0.5]))[0]))

    def quantile(self, shares: Floats) -> Floats:
        edges = np.cumsum([0, *(part.weight for part in self.parts)])
        edges /= edges[-1]
        seconds = np.empty(len(shares))
        for part, low, high in zip(self.parts, edges, edges[1:], strict=False):
            chosen = (low <= shares) & (shares < high)
            seconds[chosen] = seconds_at(part.duration, ((shares[chosen] - low) / (high - low)).clip(1e-16, 1 - 1e-16))
        return seconds


class Spliced(Distribution):
    """Observed quantiles, joined by straight lines, and a lognormal tail for the share that they leave.

    Attributes:
        shares, seconds: Rising together: each share of draws is at most so many seconds. The first share is 0.
        beyond: Where the tail begins. It is the part of ``tail`` that lies past this.
    """

    tag = "spliced"

    shares: Annotated[tuple[Probability, ...], Field(min_length=1)]
    seconds: tuple[Seconds, ...]
    beyond: PositiveSeconds
    tail: Annotated[Lognormal, BeforeValidator(as_duration)]

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if len(self.shares) != len(self.seconds) or self.shares[0]:
            raise ValueError("shares must begin at 0, and have one entry for each of seconds")
        if (np.diff(self.shares) < 0).any() or (np.diff([*self.seconds, self.beyond]) < 0).any():
            raise ValueError("shares must not fall, nor seconds, and beyond must be at least the last of seconds")
        if not self.tail.spread:
            raise ValueError("the tail must have some spread")
        return self

    def quantile(self, shares: Floats) -> Floats:
        from scipy.special import log_ndtr, ndtri_exp

        seconds = np.interp(shares, self.shares, self.seconds)
        late, median, spread = shares > self.shares[-1], self.tail.median, self.tail.spread
        # In logarithms, since `beyond` may lie far out in the tail.
        left = np.log((1 - shares[late]) / (1 - self.shares[-1])) + log_ndtr(math.log(median / self.beyond) / spread)
        seconds[late] = median * np.exp(-spread * ndtri_exp(left))
        return seconds


class Hanging(Distribution):
    """As ``duration``, but whatever would take longer than ``beyond`` takes years. A file has no form for it."""

    duration: Distribution
    beyond: Seconds

    def quantile(self, shares: Floats) -> Floats:
        seconds = self.duration.quantile(shares)
        return np.where(seconds > self.beyond, 1e8, seconds)


class Scipy(Distribution):
    """A ``scipy.stats`` distribution. A file gives its ``name`` with its ``args`` or ``keywords``."""

    tag = "scipy"

    name: str
    args: tuple[Any, ...] = ()
    keywords: dict[str, Number] = Field(default_factory=dict)
    frozen: Any = None  # the user's own object, which need not be one that scipy.stats names

    @model_validator(mode="after")
    def _usable(self) -> Self:
        try:
            median = self.quantile(np.array([0.5]))[0]
        except TypeError as error:
            raise ValueError(f"scipy.stats.{self.name} does not take these arguments: {error}") from None
        if not median >= 0:
            raise ValueError(f"must give seconds, 0 or more, but the median of this {self.name} is {median}")
        return self

    def given(self) -> dict[str, Any]:
        fields = super().given()
        if self.name in _families():
            fields.pop("frozen", None)  # so that a changed argument counts
        return fields

    def quantile(self, shares: Floats) -> Floats:
        if self.frozen is not None:
            return np.asarray((getattr(self.frozen, "ppf", None) or self.frozen.icdf)(shares), dtype=float)
        families = _families()
        if self.name not in families:
            raise ValueError(f"scipy.stats has no distribution {self.name!r}.{did_you_mean(self.name, families)}")
        return np.asarray(families[self.name].ppf(shares, *self.args, **self.keywords), dtype=float)


def _families() -> dict[str, Any]:
    from scipy import stats

    kinds = stats.rv_continuous, stats.rv_discrete
    return {name: family for name, family in vars(stats).items() if isinstance(family, kinds)}


lognormal, exponential, uniform, empirical, mixture = Lognormal, Exponential, Uniform, Empirical, Mixture
