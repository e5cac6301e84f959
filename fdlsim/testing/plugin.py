"""The pytest plugin. Every pytest run loads it, so it imports the rest of fdlsim only once a run uses that."""

import re
import sys
from collections.abc import Generator
from difflib import get_close_matches
from pathlib import Path

import pytest

_KEYS = re.compile(r"""(?:^|[{,])[ \t]*["']?([\w-]+)["']?[ \t]*:""", re.MULTILINE)


def resembles_expect(key: str) -> bool:
    """A misspelt block must be collected too, to be refused: its tests would otherwise never run, and nobody know."""
    return "expect" in key.lower() or bool(get_close_matches(key.lower(), ["expect"], cutoff=0.65))


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fdlsim")
    group.addoption("--fdl-cov", action="store_true", help="Report what the tests never reached in each flow they ran.")
    group.addoption("--fdl-cov-fail-under", type=float, metavar="PERCENT", help="Fail if less than this is reached.")


def pytest_configure(config: pytest.Config) -> None:
    threshold = config.getoption("fdl_cov_fail_under")
    if threshold is not None and not 0 <= threshold <= 100:
        raise pytest.UsageError(f"--fdl-cov-fail-under must be from 0 to 100, not {threshold:g}")
    if config.getoption("fdl_cov") or threshold is not None:
        from fdlsim.testing.measuring import Measurement

        config.pluginmanager.register(Measurement(config, threshold))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix not in (".yaml", ".yml", ".json"):
        return None
    is_scenario = file_path.stem.endswith(".scenario") or parent.session.isinitpath(file_path)
    keys = _KEYS.findall(file_path.read_text("utf-8-sig", "replace")) if is_scenario else ()
    if not any(map(resembles_expect, set(keys))):
        return None

    from fdlsim.testing.expectations import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and call.excinfo is not None and "fdlsim.results.execution" in sys.modules:
        from fdlsim.testing.showing import sections_for

        report.sections += sections_for(call.excinfo.value)
    return report
