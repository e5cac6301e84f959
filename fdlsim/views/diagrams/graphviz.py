"""Graphviz, in a process of its own. It cannot be interrupted from within, and some graphs take it hours."""

import subprocess
import sys
from collections import defaultdict

from fdlsim.common.extras import require
from fdlsim.views.diagrams.graph import Graph
from fdlsim.views.text import ViewError

MOST_STATES = 500
MOST_EDGE_ROWS = 1500  # crossed by all edges together, which is what a layout's time and memory grow with
PATIENCE = 10  # seconds, for a graph that is small by those measures and hard all the same

# A bitmap is scaled down to this many inches, or a large one would take gigabytes.
_PROGRAM = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
if sys.argv[1] == "png":
    graph.graph_attr["size"] = "100,340"
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog=sys.argv[2]))
"""


class GraphvizFailed(ViewError):
    """It ran out of time, or could not lay the graph out."""


def render(dot: str, format: str, *, engine: str = "dot", patience: float | None = None) -> bytes:
    require("pygraphviz", "notebook")
    command = [sys.executable, "-P", "-c", _PROGRAM, format, engine]  # -P, so that no file of the user's is imported
    try:
        return subprocess.run(command, input=dot.encode(), capture_output=True, timeout=patience, check=True).stdout
    except subprocess.TimeoutExpired:
        raise GraphvizFailed(f"Graphviz did not finish within {patience} s") from None
    except subprocess.CalledProcessError as error:
        raise GraphvizFailed(f"Graphviz failed: {error.stderr.decode(errors='replace').strip()[-300:]}") from None


def edge_rows(graph: Graph) -> int:
    """Estimate the rows that the edges cross, with each node one row below the lowest that leads to it."""
    targets = defaultdict(list)
    for edge in graph.edges:
        targets[edge.source].append(edge.target)
    order = _downwards(graph.root.nodes[0].id, targets)
    positions, rows = {node: position for position, node in enumerate(order)}, dict.fromkeys(order, 0)
    for node in order:
        for target in targets[node]:
            if positions[target] > positions[node]:  # and not back up a loop
                rows[target] = max(rows[target], rows[node] + 1)
    return sum(max(1, abs(rows.get(edge.target, 0) - rows.get(edge.source, 0))) for edge in graph.edges)


def _downwards(start: str, targets: defaultdict[str, list[str]]) -> list[str]:
    """Return the nodes in reverse postorder, in which only the edge that closes a loop points backwards."""
    finished, met, path = [], {start}, [(start, iter(targets[start]))]
    while path:
        node, rest = path[-1]
        target = next((each for each in rest if each not in met), None)
        if target is None:
            finished.append(node)
            path.pop()
        else:
            met.add(target)
            path.append((target, iter(targets[target])))
    return finished[::-1]
