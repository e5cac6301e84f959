"""Sliders over a scenario's settings, which simulate again as they move."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fdlsim.common.errors import FdlsimError, FlowWarning
from fdlsim.common.extras import require
from fdlsim.common.muting import muted
from fdlsim.fdl.edits import ABSENT
from fdlsim.fdl.flow import Flow
from fdlsim.results.results import Good, Results
from fdlsim.scenario.run_length import arrivals_to_cover
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import as_scenario, simulate
from fdlsim.simulation.extent import usual_n
from fdlsim.views.display import answer
from fdlsim.views.plots import style
from fdlsim.views.plots.outcome_plots import tail
from fdlsim.views.rendering.html import Html, as_card, tag
from fdlsim.views.rendering.parts import Code
from fdlsim.views.text import ViewError, printable

_NOTEBOOK_STYLE = "jp-RenderedHTMLCommon rendered_html"
_AS_GIVEN = "as given"


class Sliders:
    """Shows as a widget, and as its latest picture wherever widgets cannot run.

    Attributes:
        controls: The ipywidgets slider of each address. Its value is a position among that setting's values.
        settings, scenario, results: Where the sliders stand now. The last two are None while that is not valid.
    """

    def __init__(
        self,
        scenario: Scenario,
        choices: dict[str, list[Any]],
        run: Callable[[Scenario], Results],
        describe: Callable[[Results], str],
        draw: Callable[[Results, Results], bytes],
    ) -> None:
        widgets = require("ipywidgets", "notebook")
        self._given, self._run, self._describe, self._draw = scenario, run, describe, draw
        self._choices: dict[str, list[Any]] = {}
        self._lock = threading.Lock()
        self.controls: dict[str, Any] = {}
        rows = []
        for address, values in choices.items():
            start = _position_now(scenario, address, values)
            own = self._choices[address] = values if start is not None else [ABSENT, *values]
            names = [_AS_GIVEN if value is ABSENT else printable(value, 40) for value in own]
            slider = widgets.SelectionSlider(
                options=[(name, position) for position, name in enumerate(names)],
                value=start or 0,
                continuous_update=False,
                layout={"width": "420px"},
            )
            slider.observe(lambda _: self._update(), "value")
            self.controls[address] = slider
            # A slider's own description is typeset, so that dollar signs would make a formula of it.
            rows.append(
                widgets.HBox(
                    [
                        widgets.HTML(
                            tag("div", address, class_="tex2jax_ignore mathjax_ignore"), layout={"min_width": "280px"}
                        ),
                        slider,
                    ]
                )
            )
        self._text = widgets.HTML()
        self._image = widgets.Image(format="png", layout={"width": "800px", "max_width": "100%"})
        self.widget = widgets.VBox([*rows, self._image, self._text])
        self._baseline = run(scenario)
        self.scenario: Scenario | None = scenario
        self.results: Results | None = self._baseline
        self._show(self._baseline)

    @property
    def settings(self) -> dict[str, Any]:
        chosen = {address: self._choices[address][slider.value] for address, slider in self.controls.items()}
        return {address: value for address, value in chosen.items() if value is not ABSENT}

    def _update(self) -> None:
        with self._lock:  # JupyterLab may deliver messages on another thread than the one that runs cells
            self.scenario = self.results = None
            self._image.layout.visibility = "visible"
            self._text.value = as_card("Simulating. The picture is not yet of these settings.", [])
            try:
                scenario = self._given.vary(self.settings)
                results = self._run(scenario)
                self._show(results)
            except Exception as error:
                # An error in a callback goes to a log that nobody sees, and the old picture would pass for the new.
                self._image.layout.visibility = "hidden"
                reason = str(error) if isinstance(error, FdlsimError) else f"{type(error).__name__}: {error}"
                self._text.value = as_card("These settings cannot be run.", [Code(reason)])
            else:
                self.scenario, self.results = scenario, results

    def _show(self, results: Results) -> None:
        self._image.value = self._draw(self._baseline, results)
        self._text.value = self._describe(results)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return {**self.widget._repr_mimebundle_(), "image/png": bytes(self._image.value), "text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"<Sliders over {', '.join(self.controls)}, at {self.settings}>"


def sliders(
    scenario: Scenario | Flow,
    settings: Mapping[str, Iterable[Any]],
    *,
    n: int | None = None,
    within: float | None = None,
    good: Good = None,
    plot: Callable[..., object] | None = None,
    **options: Any,
) -> Sliders:
    """Return a slider for each setting address, over its values. Every position is run on the same draws.

    Args:
        n: Executions for each position: 5,000, unless ``until`` or the arrivals end the run.
        plot: Called as ``plot(results, ax=ax)``. By default the tail is drawn, beside that of the scenario as given.
        options: For ``simulate``, such as ``seed`` and ``until``.
    """
    scenario = as_scenario(scenario)
    if not isinstance(settings, Mapping) or not settings:
        raise ViewError('settings: must give values for an address, as in {"states.Charge.Timeout": range(1, 21)}')
    choices = {address: _values(address, values) for address, values in settings.items()}
    if n is None and usual_n(scenario, options.get("until")):
        n = arrivals_to_cover(scenario, 5000)

    def run(varied: Scenario) -> Results:
        with muted(FlowWarning):  # they are among the notes
            return simulate(varied, n, **{"progress": False, **options})

    def describe(results: Results) -> str:
        # A widget's HTML does not get the notebook's style for tables unless it asks.
        return tag("div", Html(answer(results, within=within, good=good).html()), class_=_NOTEBOOK_STYLE)

    def draw(given: Results, now: Results) -> bytes:
        if plot is not None:
            return style.png(plot, now, dpi=100)
        return style.png(tail, {_AS_GIVEN: given, "sliders": now}, within, good=good, dpi=100)

    return Sliders(scenario, choices, run, describe, draw)


def _values(address: str, given: Iterable[Any]) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else []
    if not values:
        raise ViewError(f"{address}: needs a list or a range of values, not {given!r:.60}")
    return values


def _position_now(scenario: Scenario, address: str, values: list[Any]) -> int | None:
    """Return the position of the value that changes nothing, if there is one. A bad address is refused here."""
    errors = []
    for position, value in enumerate(values):
        try:
            varied = scenario.vary({address: value})
        except FdlsimError as error:  # it may be valid beside another slider's value
            errors.append(error)
            continue
        if varied == scenario:
            return position
    if len(errors) == len(values):
        raise errors[0]
    return None
