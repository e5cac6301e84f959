"""Draw the pictures of the README and the manual. Run it from the checkout's root."""

from pathlib import Path

from matplotlib.axes import Axes

import fdlsim as fs
from fdlsim.testing import at_most_once, ends_within

HERE = Path(__file__).parent


def save(ax: Axes, name: str) -> None:
    ax.figure.savefig(HERE / name, dpi=120, metadata={"Software": None})


orders = fs.load_scenario("flows/order.scenario.yaml")
fs.diagram(orders).save(HERE / "order.svg")

shorter = orders.vary({"states.Charge.Timeout": 3})
runs = {"today (20 s)": fs.simulate(orders, 100_000), "proposed (3 s)": fs.simulate(shorter, 100_000)}
save(fs.plot.tail(runs, within=10, target=0.99), "tail.png")

slow_card = orders.vary({"activities.Charge": [fs.Activity(duration=25), fs.Activity(duration=1)]})
save(fs.plot.timeline(fs.run(slow_card)), "timeline.png")

save(fs.plot.tornado(fs.sensitivity(orders), most=6), "tornado.png")
save(fs.plot.risk(fs.risk(orders, at_most_once("Charge"), ends_within(33)), most=3), "risk.png")
