"""How much memory does reading a large history take? Usage: python history_memory.py [EXECUTIONS]

Writes executions of flows/order.yaml in each layout, and reads each in a process of its own, for its peak RSS.
Linux only.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import fdlsim as fs

SCENARIO = Path(__file__).parents[1] / "flows" / "order.scenario.yaml"


def write(count, path):
    scenario = fs.load_scenario(SCENARIO).vary({"arrivals": fs.poisson(2)})
    fs.write_history(fs.simulate(scenario, count, progress=False), path)


def lay_out_again(lines, folder):
    """Return the same executions as one array and as a folder of files."""
    array, files = folder / "array.json", folder / "files"
    files.mkdir()
    with lines.open("rb") as replies, array.open("wb") as out:
        for number, reply in enumerate(replies):
            out.write((b"," if number else b"[") + reply.strip())
            (files / f"execution-{number}.json").write_bytes(reply)
        out.write(b"]")
    return array, files


def read(path):
    began = time.process_time()
    history = fs.read_history(path, fs.load_scenario(SCENARIO).flow)
    history.summary()
    return len(history), time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def apart(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder, "lines.jsonl")
        apart(write, int(sys.argv[1]) if sys.argv[1:] else 100_000, lines)
        print(f"{lines.stat().st_size / 1e6:,.0f} MB of JSON")
        for path in (lines, *lay_out_again(lines, Path(folder))):
            count, seconds, peak = apart(read, path)
            print(f"  {path.name:12}{count:,} executions, {seconds:.1f} s of CPU, at most {peak:.2f} GiB", flush=True)
