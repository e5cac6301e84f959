"""Draw the pictures of the README and the manual. Run it from the checkout's root."""

import warnings
from pathlib import Path

import fdlsim as fs

HERE = Path(__file__).parent
warnings.simplefilter("ignore", fs.FlowWarning)

scenario = fs.load_scenario("flows/order.scenario.yaml")
fs.diagram(scenario).save(HERE / "order.svg")

runs = {f"Timeout {seconds} s": scenario.vary({"states.Charge.Timeout": seconds}) for seconds in (20, 3)}
tail = fs.plot.tail({name: fs.simulate(each, 100_000) for name, each in runs.items()}, within=10, target=0.99)
tail.figure.savefig(HERE / "tail.png", dpi=130)

slow_card = scenario.vary({"activities.Charge": [fs.Activity(duration=25), fs.Activity(duration=1)]})
fs.plot.timeline(fs.run(slow_card)).figure.savefig(HERE / "timeline.png", dpi=130)
