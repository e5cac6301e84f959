"""The loops of one scope."""

from collections.abc import Collection, Iterator

from fdlsim.fdl.model import Scope


def loops_among(scope: Scope, names: Collection[str]) -> list[list[str]]:
    """Return each largest group of these states that can all lead to one another, in file order.

    These are the strongly connected components that have a cycle, by Kosaraju's algorithm.
    """
    after = {name: [each for each in scope.states[name].successors if each in names] for name in names}
    before: dict[str, list[str]] = {name: [] for name in names}
    for name, successors in after.items():
        for successor in successors:
            before[successor].append(name)
    seen: set[str] = set()
    finished = [each for name in names for each in _depth_first(name, after, seen)]
    seen.clear()
    groups = [list(_depth_first(name, before, seen)) for name in reversed(finished)]
    loops = [group for group in groups if len(group) > 1 or (group and group[0] in after[group[0]])]
    return [sorted(loop, key=lambda name: scope.states[name].path[-1]) for loop in loops]


def _depth_first(start: str, neighbours: dict[str, list[str]], seen: set[str]) -> Iterator[str]:
    """Yield what ``start`` leads to and is not yet ``seen``, each after all that it leads to itself."""
    if start in seen:
        return
    seen.add(start)
    stack = [(start, iter(neighbours[start]))]
    while stack:
        following = next((name for name in stack[-1][1] if name not in seen), None)
        if following is None:
            yield stack.pop()[0]
        else:
            seen.add(following)
            stack.append((following, iter(neighbours[following])))
