"""``pytest --fdl-cov``: the coverage of every flow that a test session runs."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zlib import crc32

import pytest

from fdlsim.common import values
from fdlsim.common.errors import DefinitionError, FlowWarning, Place
from fdlsim.common.muting import muted
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.loading import load
from fdlsim.results.execution import Execution
from fdlsim.results.results import Results
from fdlsim.simulation.simulator import Simulator
from fdlsim.testing.coverage import Coverage, Target, percent, share_reached
from fdlsim.testing.flow_files import choices_in, content_of, files_under, holds_flows

# Plain values, as xdist's workers must send: a flow's title, a Target without its place, and the place.
Row = tuple[str, tuple[Any, ...], tuple[str, int, int] | None]


class Measurement:
    def __init__(self, config: pytest.Config, threshold: float | None) -> None:
        self._config, self._threshold = config, threshold
        self._coverages: dict[tuple[str, tuple[tuple[Flow, str], ...]], Coverage] = {}
        self._flows: dict[str, dict[object, Target]] = {}
        self._verdict = ""
        run, begin = Simulator.run, Results.__init__

        def counted_run(*arguments: Any, **settings: Any) -> Execution:
            execution = run(*arguments, **settings)
            self._count(execution)
            return execution

        def counted_results(results: Results, *arguments: Any, **settings: Any) -> None:
            begin(results, *arguments, **settings)
            self._count(results)

        # Wrapped from here, so that the engine pays nothing for a hook when nobody measures.
        patch = pytest.MonkeyPatch()
        patch.setattr(Simulator, "run", counted_run)
        patch.setattr(Results, "__init__", counted_results)
        config.add_cleanup(patch.undo)

    def _count(self, source: Execution | Results) -> None:
        if source.scenario is not None:  # a real history was not run by a test
            key = source.scenario.flow.name, tuple((flow, flow.file) for flow in source.scenario.flows)
            if key not in self._coverages:
                self._coverages[key] = Coverage()
            self._coverages[key].add(source)

    def _rows(self) -> Iterable[Row]:
        for (name, flows), coverage in self._coverages.items():
            titles = {(flow.name, file): _title(flow) for flow, file in flows}
            for target in coverage.targets:
                place = target.place
                title = titles[target.flow, place.file] if place else repr(name)
                yield title, tuple(target[:-1]), (place.file, place.line, place.column) if place else None

    def _merge(self, rows: Iterable[Row]) -> None:
        """Variants of one file, and runs in several processes, count together."""
        for title, fields, place in rows:
            target = Target._make([*fields, place and Place(*place)])
            targets = self._flows.setdefault(title, {})
            earlier = targets.get(target[:4])
            targets[target[:4]] = earlier._replace(hits=earlier.hits + target.hits) if earlier else target

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._merge(getattr(node, "workeroutput", {}).get("fdl_cov", ()))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["fdl_cov"] = list(self._rows())
            return
        self._merge(self._rows())
        share = share_reached([target for targets in self._flows.values() for target in targets.values()])
        self._verdict = f"Total: {percent(share)}" if self._flows else "No flow was run"
        if self._threshold is not None and share * 100 < self._threshold - 1e-9 and not self._config.option.collectonly:
            self._verdict = f"FAILED: {self._verdict}, which is short of the {self._threshold:g}% required"
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("flow coverage")
        for title, targets in sorted(self._flows.items()):
            terminalreporter.line(_described(title, list(targets.values())))
        for title in self._never_run():
            terminalreporter.line(f"{title}: no test ran it")
        terminalreporter.line(self._verdict, red=self._verdict.startswith("FAILED"))

    def _never_run(self) -> list[str]:
        """Return the titles of the flows under the root folder that no test ran, under whatever name."""
        seen = {_real(each.place) for targets in self._flows.values() for each in targets.values() if each.place}
        flows = _flows_under(self._config.rootpath)
        return sorted(
            {_title(flow) for flow in flows if not any(_real(each.place) in seen for each in flow.root.walk())}
        )


def _described(title: str, targets: list[Target]) -> str:
    missed = [f"  never reached: {target}" for target in targets if not target.hits]
    figures = f"{len(targets) - len(missed)} of {len(targets)} reached ({percent(share_reached(targets))})"
    return "\n".join([f"{title}: {figures}", *missed])


def _flows_under(folder: Path) -> Iterator[Flow]:
    for file in files_under(folder):
        for options in choices_in(file) if holds_flows(file, content_of(file)) else ():
            try:
                with muted(FlowWarning):
                    flow = load(file, name=options.get("name"))
            except DefinitionError:
                continue  # no test could run it, and `fdlsim review` says why
            yield flow


def _real(place: Place) -> Place:
    return replace(place, file=os.path.realpath(place.file))


def _title(flow: Flow) -> str:
    """Name a flow by its file, however the tests spelt that, or else by its content."""
    if os.path.isfile(flow.file):
        return f"{flow.name!r} in {os.path.relpath(os.path.realpath(flow.file))}"
    return f"{flow.name!r} with checksum {crc32(values.encode(flow.definition)):08x}"
