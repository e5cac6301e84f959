"""The likeliest ways in which a flow goes wrong."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from fdlsim.scenario.schema import ScenarioError
from fdlsim.views.plots import style
from fdlsim.views.text import wrapped

if TYPE_CHECKING:
    from fdlsim.testing.risk.answer import Risk


def risk(answer: "Risk", *, most: int = 5, ax: Axes | None = None) -> Axes:
    """Plot how likely each invariant is to break, and under it the likeliest ways in which it does.

    Args:
        answer: What ``fs.risk`` returned.
        most: How many ways to show for each invariant.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> hasty = orders.vary({"states.Charge.Timeout": 2, "states.Charge.Retry[0].MaxAttempts": 0})
        >>> ax = fs.plot.risk(fs.risk(fs.simulate(hasty, 200)), most=1)
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['not succeeding', 'Charge times out']
    """
    from fdlsim.testing.risk.answer import Risk, odds_text

    if not isinstance(answer, Risk):
        raise ScenarioError(f"plot.risk takes what fdlsim.risk returns, not {answer!r:.60}")
    priced = answer.modes.dropna(subset="probability")
    groups = [
        (total, priced[priced["invariant"] == total["invariant"]].head(most)) for _, total in answer.totals.iterrows()
    ]
    ax = style.axes(ax, height=1.2 + 0.5 * sum(len(modes) + 1 for _, modes in groups))
    labels: list[str] = []
    headings = []
    for position, (total, modes) in enumerate(groups):
        colour, row = style.line_style(position)["color"], len(labels)
        if total["estimate"]:
            ax.plot([total["low"] or total["estimate"], total["high"]], [row, row], color=colour, linewidth=2)
            ax.plot(total["estimate"], row, "D", color=colour)
        elif total["high"]:
            ax.plot(total["high"], row, "<", color=colour)  # it is at most this
        headings.append(row)
        labels.append("not succeeding" if total["invariant"] == "succeeds" else total["invariant"])
        ax.plot(modes["probability"], range(row + 1, row + 1 + len(modes)), "o", color=colour, fillstyle="none")
        labels += modes["cause"].tolist()
    style.name_ticks(ax.yaxis, [tuple(wrapped(label, 34, 3)) for label in labels], most=36)
    for row in headings:
        ax.get_yticklabels()[row].set_fontweight("bold")
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: odds_text(value).replace(" in ", " in\n")))
    ax.xaxis.set_major_locator(LogLocator(numticks=4))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.grid(True, axis="x", alpha=0.3)
    note = "A line allows for chance (95% confidence) and for what the scenario leaves unstated."
    style.label(
        ax,
        "How likely it is to go wrong",
        "Share of executions (log scale)",
        note=f"{note} A triangle means at most.",
    )
    return ax
