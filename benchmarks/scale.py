"""How cost grows, and what start-up and memory cost. Usage: python scale.py [PART ...]"""

import gc
import io
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import workloads as w

import fdlsim as fs

FLOWS = Path(__file__).parents[1] / "flows"


def seconds(function, clock=time.process_time, repeats=3):
    times = []
    for _ in range(repeats):
        gc.collect()
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def simulate(scenario, n, **options):
    return fs.simulate(scenario, n, progress=False, **options)


def overloaded(n, **attributes):
    """One worker, and n tasks that all arrive before the first is done."""
    flow = w.flow(w.task("Work", End=True, **attributes))
    arrivals = fs.poisson(rate=n)
    scenario = fs.Scenario(flow, activities={"Work": {"duration": 1}}, workers={"Work": 1}, arrivals=arrivals)
    return simulate(scenario, n).attempts


def wide_map(n):
    each = {
        "Type": "Map",
        "Name": "Each",
        "ItemReader": {"SourceType": "OSS_CSV"},
        "OutputConstructor": {},
        "End": True,
    }
    each |= {"ProcessorConfig": {"ExecutionMode": "Standard"}, "Processor": w.scope(w.task("Work", End=True))}
    mocks = {"Each": {"returns": [{}] * n}, "Work": w.lognormal(1, 0.5)}
    return fs.run(fs.Scenario(w.flow(each), activities=mocks, quotas={"map_items": n})).events


def growth():
    """The time for ten times the work, as a multiple."""
    cases = {
        "sagas, with every table": (20_000, lambda n: [getattr(r, t) for r in [simulate(w.saga(), n)] for t in TABLES]),
        "a queue, with its summary": (20_000, lambda n: simulate(w.queue(), n).summary(within=5)),
        "waiting tasks": (30_000, overloaded),
        "waiting tasks with deadlines": (30_000, lambda n: overloaded(n, Timeout=n // 2)),
        "items of one Map": (3000, wide_map),
    }
    for name, (n, work) in cases.items():
        small, large = seconds(lambda: work(n)), seconds(lambda: work(10 * n), repeats=2)
        print(f"{name}: {n:,} to {10 * n:,} takes {large / small:.1f}x")


TABLES = ("executions", "states", "attempts", "events")


def in_new_process(code):
    return subprocess.run(
        [sys.executable, "-W", "ignore", "-c", code],
        cwd=Path(__file__).parent,
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def memory():
    """Peak resident memory of a whole process, on Linux."""
    padded = "w.saga().vary({'activities.Reserve.returns': lambda call: {'text': 'x' * %d}})"
    orders = f"fs.load_scenario({str(FLOWS / 'order.scenario.yaml')!r}).replace(arrivals=fs.poisson(rate=50))"
    cases = {
        "a million sagas with their attempts table": "fs.simulate(w.saga(), 10**6).attempts",
        "a summary of 100,000 with 10-byte payloads": f"fs.simulate({padded % 10}, 10**5).summary()",
        "the same with 30,000-byte payloads": f"fs.simulate({padded % 30_000}, 10**5).summary()",
        "the summary of a day of orders at 50 a second": f"fs.simulate({orders}, until=86400).summary(within=10)",
    }
    for name, code in cases.items():
        peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        kibibytes = int(in_new_process(f"import workloads as w, fdlsim as fs; {code}; {peak}"))
        print(f"{name}: {kibibytes / 1024:.0f} MiB")


def imports():
    """Wall time of a new process, as a multiple of one that imports pandas."""
    cli = "import fdlsim.cli; fdlsim.cli.main({!r})".format
    order = str(FLOWS / "order.scenario.yaml")
    cases = {
        "import fdlsim": "import fdlsim",
        "import fdlsim and its simulate": "from fdlsim import simulate",
        "fdlsim check": cli(["check", str(FLOWS / "order.yaml")]),
        "fdlsim run": cli(["run", order]),
        "fdlsim draw": cli(["draw", order]),
        "fdlsim explore": cli(["explore", order, "--skip", "no_unhandled_error", "--skip", "always_ends"]),
        "fdlsim sweep of 4": cli(["sweep", order, "--vary", "states.Charge.Timeout=2,3,5,8"]),
        "fdlsim simulate -n 100000": cli(["simulate", order, "-n", "100000"]),
    }

    def wall(code):
        return seconds(lambda: in_new_process(code), time.perf_counter)

    pandas = wall("import pandas")
    for name, code in cases.items():
        print(f"{name}: {wall(code) / pandas:.2f}x import pandas ({pandas:.2f} s)")


def jobs():
    """Wall time with one job over that with two, once the worker processes have started."""
    for name, scenario, n, replications in [("sagas", w.saga(), 500_000, 1), ("a queue", w.queue(), 100_000, 8)]:

        def wall(jobs):
            return seconds(lambda: simulate(scenario, n, replications=replications, jobs=jobs), time.perf_counter, 2)

        print(f"{name}: {statistics.median(wall(1) / wall(2) for _ in range(3)):.2f}x")


def calls():
    """Milliseconds of CPU for each thing that a user calls, on a small and a large run of the order saga."""
    order = fs.load_scenario(FLOWS / "order.scenario.yaml")
    busy = order.vary({"arrivals": fs.poisson(rate=8), "workers.payments": 14})
    once = {
        "load": lambda: fs.load(FLOWS / "order.yaml"),
        "load_scenario": lambda: fs.load_scenario(FLOWS / "order.scenario.yaml"),
        "check": lambda: fs.check(order.flow),
        "vary": lambda: order.vary({"states.Charge.Timeout": 3}),
        "run": lambda: fs.run(order),
    }
    for name, call in once.items():
        print(f"{name}: {1000 * seconds(call):.2f}")
    reads = {
        table: lambda results, table=table: getattr(results, table) for table in (*TABLES, "task_lists", "backlog")
    }
    reads |= {"summary": lambda results: results.summary(within=10)}
    reads |= {"execution(i)": lambda results: results.execution(len(results) - 1)}
    for world, scenario in [("alone", order), ("shared", busy)]:
        for n in (100, 100, 200_000):  # the first pays for imports
            start = time.process_time()
            results = simulate(scenario, n)
            times = {"simulate": time.process_time() - start}
            times |= {name: seconds(lambda: read(results), repeats=1) for name, read in reads.items()}
            line = ", ".join(f"{name} {1000 * took:.1f}" for name, took in times.items())
            print(f"{world}, {n:,}: {line}")


def studies():
    """Seconds of CPU for each study and picture of the order saga, small and then large."""
    import matplotlib.pyplot as plt

    from fdlsim import testing

    plt.switch_backend("Agg")
    order = fs.load_scenario(FLOWS / "order.scenario.yaml")
    storm = fs.load_scenario(FLOWS / "storm-cured.scenario.yaml")
    timeouts, quiet = {"states.Charge.Timeout": [2, 3, 5, 8]}, {"within": 10, "progress": False}

    def drawn(plot, *arguments):
        plot(*arguments).figure.savefig(io.BytesIO())
        plt.close("all")

    def report(results):
        with tempfile.TemporaryDirectory() as folder:
            fs.write_report(results, Path(folder, "report.html"), within=10)

    for scale in (1, 1, 100):  # the first pays for imports
        results, busy = simulate(order, 10_000 * scale), simulate(storm, 10_000 * scale)
        cases = {
            "compare": lambda: fs.compare(order, {"states.Charge.Timeout": 3}, 1000 * scale, **quiet),
            "sweep of 4": lambda: fs.sweep(order, timeouts, 1000 * scale, **quiet),
            "tune over 4": lambda: fs.tune(order, timeouts, 1000 * scale, target=0.98, **quiet),
            "advise_timeout": lambda: fs.advise_timeout(order, "Charge", n=1000 * scale, **quiet),
            "explore": lambda: testing.explore(order, testing.no_expression_error, max_faults=1 if scale == 1 else 3),
            "search": lambda: testing.search(order, testing.no_expression_error, examples=20 * scale),
            "diagram": lambda: fs.diagram(results).svg,
            "report": lambda: report(results),
        }
        cases |= {
            name: partial(drawn, getattr(fs.plot, name), results)
            for name in ("latency", "tail", "outcomes", "why_slow")
        }
        cases |= {name: partial(drawn, getattr(fs.plot, name), busy) for name in ("backlog", "utilisation", "goodput")}
        print(f"x{scale}:", ", ".join(f"{name} {seconds(case, repeats=1):.2f}" for name, case in cases.items()))
    panel, values = fs.sliders(order, {"states.Charge.Timeout": range(1, 21)}, within=10), iter("345")
    move = seconds(lambda: setattr(panel.controls["states.Charge.Timeout"], "label", next(values)))
    print(f"a slider's move: {move:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fs.FlowWarning)
    for part in sys.argv[1:] or ["growth", "memory", "imports", "jobs", "calls", "studies"]:
        print(f"# {part}: {globals()[part].__doc__}")
        globals()[part]()
