"""How long do flows of hard shapes take to draw? Usage: python drawing.py [--keep FOLDER] [--sizes N ...] [SHAPE ...]

Times are of CPU, with Graphviz's process and without loading. Exits 1 if any picture takes over 15 s.
"""

import argparse
import os
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from building import catch, flow, parallel, state, task

import fdlsim as fs


def choice(name, targets, default):
    branches = [{"Condition": f"$Input.x == {k}", "Next": target} for k, target in enumerate(targets)]
    return state("Choice", name, Branches=branches, Default=default)


def chain(n):
    return [task(f"T{k}") for k in range(n)]


def one_catch(n):
    return [*(task(f"T{k}", Catch=catch("Undo")) for k in range(n)), state("Succeed", "Done"), task("Undo")]


def saga(n):
    steps = [task(f"T{k}", Catch=catch(f"Undo{k}")) for k in range(n // 2)]
    return [*steps, state("Succeed", "Done"), *(task(f"Undo{k}") for k in reversed(range(n // 2)))]


def choices(n):
    return [*(choice(f"C{k}", [f"C{min(k + 5, n)}"], f"C{k + 1}") for k in range(n)), task(f"C{n}")]


def wide_choice(n):
    return [choice("C", [f"T{k}" for k in range(n)], "T0"), *(task(f"T{k}", End=True) for k in range(n))]


def back_edges(n):
    rng = random.Random(0)
    loops = (choice(f"C{k}", [f"C{rng.randrange(k + 1)}" for _ in range(3)], f"C{k + 1}") for k in range(n))
    return [*loops, task(f"C{n}")]


def crossings(n):
    """Two rows, with edges at random between them."""
    rng, upper, lower = random.Random(0), [f"C{k}" for k in range(n // 2)], [f"T{k}" for k in range(n // 2)]
    middle = [choice(name, rng.choices(lower, k=8), own) for name, own in zip(upper, lower, strict=True)]
    return [choice("C", upper, "C0"), *middle, *(task(name, End=True) for name in lower)]


def wide_parallel(n):
    """A Parallel takes 50 branches, so these are Parallels of Parallels."""
    branches = [[each] for each in chain(n)]
    while len(branches) > 1:
        starts = range(0, len(branches), 50)
        branches = [[parallel(f"P{len(branches)}-{k}", *branches[k : k + 50])] for k in starts]
    return branches[0]


def nested(n):
    """As deep as a file may be."""
    inner = chain(max(1, n - 120))
    for k in range(min(n // 2, 60)):
        inner = [parallel(f"P{k}", inner, [task(f"Beside{k}")])]
    return inner


SHAPES = [chain, one_catch, saga, choices, wide_choice, back_edges, crossings, wide_parallel, nested]


def cpu_time():
    return sum(os.times()[:4])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(each.__name__ for each in SHAPES))
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 100, 400, 1000, 10_000], help="in states")
    parser.add_argument("--keep", type=Path, help="a folder for the pictures")
    asked = parser.parse_args()
    slowest = 0
    print(f"{'shape':14} {'states':>7} {'layout':>9} {'SVG, s':>7} {'PNG, s':>7}")
    for shape in (each for each in SHAPES if each.__name__ in asked.shapes or not asked.shapes):
        for size in asked.sizes:
            drawing, seconds = fs.diagram(flow(*shape(size))), []
            for format in ("svg", "png"):
                began = cpu_time()
                content = drawing.content(format)
                seconds.append(cpu_time() - began)
                if asked.keep:
                    (asked.keep / f"{shape.__name__}-{size}.{format}").write_bytes(content)
            layout = "Graphviz" if 'class="graph"' in drawing.svg else "listing"
            print(f"{shape.__name__:14} {size:7,} {layout:>9} {seconds[0]:7.2f} {seconds[1]:7.2f}", flush=True)
            slowest = max(slowest, *seconds)
    sys.exit(slowest > 15)
