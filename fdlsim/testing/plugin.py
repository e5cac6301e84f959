"""The pytest plugin. Every pytest run loads it, so it imports the rest of fdlsim only once a run uses that."""

import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from fdlsim.testing.expect_keys import is_scenario_with_tests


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
    if not (file_path.stem.endswith(".scenario") or parent.session.isinitpath(file_path)):
        return None
    if not is_scenario_with_tests(file_path.read_bytes()):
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
