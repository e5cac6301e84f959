"""Axes of time. Their values are always seconds, and their ticks say "200 ms", "20 min" or "2 days"."""

from collections.abc import Sequence

from matplotlib import ticker
from matplotlib.axis import Axis

from fdlsim.common.wording import duration, number

_SECONDS_IN = {"ms": 0.001, "s": 1, "min": 60, "hours": 3600, "days": 86_400}
_HOUR, _DAY = _SECONDS_IN["hours"], _SECONDS_IN["days"]
# Round times for a logarithmic axis. Those about ten times apart come first, and the rest fill in where there is room.
_ROUND_TIMES = (
    *(0, *(10.0**power for power in range(-6, 3)), 1200, 3 * _HOUR, 24 * _HOUR, 10 * _DAY, 100 * _DAY, 1000 * _DAY),
    *(step * 10.0**power for step in (2, 5, 3) for power in range(-6, 3)),
    *(_HOUR, 6 * _HOUR, 12 * _HOUR, 2 * _DAY, 5 * _DAY, 30 * _DAY, 365 * _DAY),
)
_LEAST_GAP = 0.125  # between two ticks, as a share of the axis


def time_ticks(axis: Axis) -> None:
    """Call it once the axis has its scale. The ticks follow its limits, so they stay right when a user zooms."""
    if axis.get_scale() == "linear":
        axis.set_major_locator(_EvenTimes(nbins=7, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(ticker.FuncFormatter(lambda seconds, _: _in_one_unit(axis, seconds)))
    else:
        axis.set_major_locator(_RoundTimes())
        axis.set_major_formatter(ticker.FuncFormatter(lambda seconds, _: duration(seconds)))
        axis.set_minor_locator(ticker.NullLocator())


def _unit_for(low: float, high: float) -> str:
    return duration(max(abs(low), abs(high))).split()[-1]


def _in_one_unit(axis: Axis, seconds: float) -> str:
    unit = _unit_for(*axis.get_view_interval())
    amount = number(round(seconds / _SECONDS_IN[unit], 9), 10)
    return f"{amount} {unit.removesuffix('s') if amount == '1' and unit in ('hours', 'days') else unit}"


class _EvenTimes(ticker.MaxNLocator):
    """Even steps that are round in the unit of the axis."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        length = _SECONDS_IN[_unit_for(vmin, vmax)]
        return [tick * length for tick in super().tick_values(vmin / length, vmax / length)]


class _RoundTimes(ticker.Locator):
    def __call__(self) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        inside = [time for time in _ROUND_TIMES if low <= time <= high]
        first, last, *places = self.axis.get_transform().transform([low, high, *inside])
        ticks: dict[float, float] = {}
        for time, place in zip(inside, places, strict=True):
            if all(abs(place - taken) > _LEAST_GAP * (last - first) for taken in ticks.values()):
                ticks[time] = place
        return sorted(ticks) if len(ticks) > 1 else _EvenTimes(4).tick_values(low, high)
