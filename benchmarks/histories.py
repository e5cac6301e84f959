"""What do reading, fitting, replaying and writing a history cost? Usage: python histories.py [EXECUTIONS ...]

CPU seconds for histories of flows/order.yaml, as the median of three rounds. Writing includes running the simulation
again for its payloads.
"""

import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import fdlsim as fs

SCENARIO = Path(__file__).parents[1] / "flows" / "order.scenario.yaml"


def seconds(work):
    rounds = []
    for _ in range(3):
        began = time.process_time()
        work()
        rounds.append(time.process_time() - began)
    return statistics.median(rounds)


def measure(count, folder):
    scenario = fs.load_scenario(SCENARIO).vary({"arrivals": fs.poisson(2)})
    flow, results, file = scenario.flow, fs.simulate(scenario, count, progress=False), folder / "history.jsonl"
    (table,) = results.export(folder, tables=["attempts"])
    fs.write_history(results, file)
    history = fs.read_history(file, flow)
    fitted, events = fs.fit(flow, history), len(history.events)
    print(f"{count:,} executions, {events:,} events")
    for name, work in {
        "read JSON": lambda: fs.read_history(file, flow),
        "read attempts CSV": lambda: fs.read_history(table, flow),
        "fit": lambda: fs.fit(flow, history),
        "replay": lambda: fs.replay(fitted, history),
        "write JSON": lambda: fs.write_history(results, file, overwrite=True),
    }.items():
        spent = seconds(work)
        print(f"  {name:18}{spent:6.2f} s" + f"{spent / events * 1e6:6.1f} us an event" * name.endswith("JSON"))


if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.FlowWarning)
    for count in [*map(int, sys.argv[1:])] or [1_000, 10_000]:
        with tempfile.TemporaryDirectory() as folder:
            measure(count, Path(folder))
