"""Sliders over a scenario's settings, which simulate again as they move."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from fdlsim.common.errors import FdlsimError, FlowWarning
from fdlsim.common.extras import require
from fdlsim.common.muting import muted
from fdlsim.common.wording import listed
from fdlsim.fdl.edits import ABSENT
from fdlsim.fdl.flow import Flow
from fdlsim.results.results import Good, Results, stated_within
from fdlsim.scenario.run_length import arrivals_to_cover
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.api import as_scenario, simulate
from fdlsim.simulation.extent import usual_n
from fdlsim.simulation.precision import Precision
from fdlsim.views.display import answer
from fdlsim.views.figures import capitalised, setting_label, setting_name, setting_text
from fdlsim.views.plots import style
from fdlsim.views.plots.outcome_plots import tail
from fdlsim.views.rendering.html import Html, as_card, tag
from fdlsim.views.rendering.parts import Code
from fdlsim.views.text import ViewError, printable

_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
_PICTURE_SIZE = {"image/png": {"width": 620}}  # in pixels of the page


class _View(NamedTuple):
    """What one position of the sliders shows: a notebook's two outputs, each by media type."""

    picture: dict[str, Any]
    figures: dict[str, Any]


_NO_VIEW = _View({"text/html": ""}, {"text/html": ""})


class Sliders:
    """A panel of sliders, as ``fs.sliders`` returns it.

    The picture and the figures beneath them are ordinary outputs, so a saved notebook keeps the latest.

    Attributes:
        controls: The ipywidgets slider of each address. Set its ``label`` to move it, as in ``"3"``.
        widget: The sliders together, with a line that says when they are busy or cannot be run.
        scenario: The scenario where the sliders stand, or None while that has not been run.
        results: Its Results, or None likewise.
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
        self._outputs: list[tuple[Any, Any]] = []  # the handles of a picture and its figures, wherever it is shown
        self.controls: dict[str, Any] = {}
        rows = [self._add_slider(widgets, address, values) for address, values in choices.items()]
        self._status = widgets.HTML()
        self.widget = widgets.VBox([*rows, self._status])
        self._today = run(scenario)
        self.scenario: Scenario | None = scenario
        self.results: Results | None = self._today
        self._view = self._view_of(self._today)

    def _add_slider(self, widgets: Any, address: str, values: list[Any]) -> Any:
        start = _position_now(self._given, address, values)
        own = self._choices[address] = values if start is not None else [ABSENT, *values]
        names = ["as given" if value is ABSENT else printable(value, 40) for value in own]
        slider = self.controls[address] = widgets.SelectionSlider(
            options=[(name, position) for position, name in enumerate(names)], value=start or 0, continuous_update=False
        )
        slider.observe(lambda _: self._update(), "value")
        # A slider's own description is typeset, so that dollar signs would make a formula of it.
        name = widgets.HTML(
            tag("div", capitalised(setting_label(address)), class_=_NO_FORMULAS), layout={"width": "260px"}
        )
        return widgets.HBox([name, slider], layout={"flex_flow": "row wrap"})

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each address where the sliders stand, as ``Scenario.vary`` takes them."""
        chosen = {address: self._choices[address][slider.value] for address, slider in self.controls.items()}
        return {address: value for address, value in chosen.items() if value is not ABSENT}

    def _update(self) -> None:
        with self._lock:  # JupyterLab may deliver messages on another thread than the one that runs cells
            self.scenario = self.results = None
            self._status.value = as_card("Simulating. The picture is not yet of these settings.", [])
            try:
                scenario = self._given.vary(self.settings)
                results = self._run(scenario)
                view = self._view_of(results)
            except KeyboardInterrupt:
                self._show(_NO_VIEW, as_card("Interrupted. Move a slider to run again.", []))
                raise
            except Exception as error:
                # An error in a callback goes to a log that nobody sees, and the old picture would pass for the new.
                reason = str(error) if isinstance(error, FdlsimError) else f"{type(error).__name__}: {error}"
                self._show(_NO_VIEW, as_card("These settings cannot be run.", [Code(reason)]))
            else:
                self.scenario, self.results = scenario, results
                self._show(view, "")

    def _view_of(self, results: Results) -> _View:
        places = (
            f"{setting_name(address)} at {setting_text(value, address)}" for address, value in self.settings.items()
        )
        position = f"With {listed(places) or 'the scenario as given'}:"
        figures = tag("div", tag("p", position), Html(self._describe(results)), class_=_NO_FORMULAS)
        return _View({"image/png": self._draw(self._today, results)}, {"text/html": str(figures)})

    def _show(self, view: _View, status: str) -> None:
        self._view, self._status.value = view, status
        for picture, figures in self._outputs:
            picture.update(view.picture, metadata=_PICTURE_SIZE, raw=True)
            figures.update(view.figures, raw=True)

    def _ipython_display_(self) -> None:
        display = require("IPython.display", "notebook").display
        stand_in = "Run this cell to get sliders over what follows."
        display({**self.widget._repr_mimebundle_(), "text/plain": stand_in}, raw=True)
        picture = display(self._view.picture, metadata=_PICTURE_SIZE, raw=True, display_id=True)
        self._outputs.append((picture, display(self._view.figures, raw=True, display_id=True)))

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
    seed: int = 0,
    replications: int = 1,
    until: float | None = None,
    warmup: float | None = None,
    jobs: int | None = None,
    progress: bool = False,
    precision: Precision | None = None,
    cap: int = 1_000_000,
) -> Sliders:
    """Return a slider for each setting, to show in a notebook. Each move simulates again, on the same random draws.

    Args:
        scenario: Today's scenario. Each slider starts at its value, or at "as given" if that is not among the choices.
        settings: The values for each slider, by the setting's address.
        n: Executions for each position: 5,000, unless ``until`` or the arrivals end the run.
        within: The time limit in seconds for being on time. That of the scenario's ``slo`` if left out.
        good: Which endings count as success, as in ``summary``. The scenario's own if left out.
        plot: Draws the picture, when called as ``plot(results, ax=ax)``. If left out, ``plot.tail`` sets the sliders'
            position beside today's.
        seed: Chooses the random draws.
        replications: How many times to repeat each run, on other draws.
        until: The second at which each run stops. If left out, it runs until every execution has ended.
        warmup: Seconds of arrivals to leave out of estimates. Chosen for you if left out.
        jobs: Processes to use. One if left out.
        progress: Whether a long run shows a bar too. The panel always says when it is busy.
        precision: Run more executions until the success rate is this precise, as in ``simulate``.
        cap: The most executions that ``precision`` may ask for.

    Returns:
        The panel. Its ``settings``, ``scenario`` and ``results`` follow the sliders.

    Raises:
        FdlsimError: If an address is unknown or has no values, or the extra ``notebook`` is not installed.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> panel = fs.sliders(orders, {"states.Charge.Timeout": range(1, 21)}, n=200)
        >>> panel.settings
        {'states.Charge.Timeout': 20}
    """
    scenario = as_scenario(scenario)
    if not isinstance(settings, Mapping) or not settings:
        raise ViewError('settings: must give values for an address, as in {"states.Charge.Timeout": range(1, 21)}')
    choices = {address: _values(address, values) for address, values in settings.items()}
    within = stated_within(scenario, within)
    if n is None and usual_n(scenario, until):
        n = arrivals_to_cover(scenario, 5000)

    def run(varied: Scenario) -> Results:
        with muted(FlowWarning):  # they are among the notes
            return simulate(
                varied,
                n,
                seed=seed,
                replications=replications,
                until=until,
                warmup=warmup,
                jobs=jobs,
                progress=progress,
                precision=precision,
                cap=cap,
            )

    def describe(results: Results) -> str:
        return answer(results, within=within, good=good).html()

    def draw(today: Results, proposed: Results) -> bytes:
        if plot is not None:
            return style.png(plot, proposed)
        return style.png(tail, {"today": today, "proposed": proposed}, within, good=good)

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
