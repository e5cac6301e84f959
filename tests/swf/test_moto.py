"""moto's own response tests, fetched with its source distribution and run against the service."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

VERSION = "5.2.7"
EXPECTED_TO_FAIL = {
    "test_list_open_workflow_executions": "filters on a workflowId that no run has, yet expects a match",
    "test_list_closed_workflow_executions": "filters on a workflowId that no run has, yet expects a match",
    "test_poll_for_decision_task_previous_started_event_id": "wants the member absent from the first task",
    "test_respond_decision_task_completed_with_schedule_activity_task": "wants defaulted timeouts left out",
    "test_cancel_workflow_decision": "wants cancelRequested true though nobody asked",
    "test_signal_workflow_execution": "wants two open decision tasks, where the model allows one",
    "test_count_pending_decision_tasks": "counts a started decision task as pending",
}


@pytest.fixture
def sources(request, tmp_path):
    pytest.importorskip("moto")
    cache = getattr(request.config, "cache", None)
    folder = cache.mkdir("moto") if cache else tmp_path
    archive = folder / f"moto-{VERSION}.tar.gz"
    if not archive.exists():
        command = ["pip", "download", "--no-deps", "--no-binary=moto", "--retries=0", f"--dest={folder}"]
        try:
            subprocess.run([sys.executable, "-m", *command, f"moto=={VERSION}"], capture_output=True, timeout=60)
        except subprocess.TimeoutExpired:
            pytest.skip("pip took too long to fetch moto's source distribution")
        if not archive.exists():
            pytest.skip("pip could not fetch moto's source distribution")
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, (each for each in tar if "/tests/test_swf/" in each.name), filter="data")
    return tmp_path / f"moto-{VERSION}" / "tests"


def test_motos_response_tests_pass_but_for_those_listed(sources):
    options = ["-q", "-p", "moto_adapter", "-p", "no:cacheprovider", "--junitxml=report.xml", "--tb=short"]
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "test_swf/responses"],
        cwd=sources,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    cases = list(ElementTree.parse(sources / "report.xml").iter("testcase"))
    assert {case.get("name") for case in cases if len(case)} == set(EXPECTED_TO_FAIL), finished.stdout
    assert len(cases) == 122
