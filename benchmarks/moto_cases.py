"""Run moto's own SWF response tests against the service. Usage: python moto_cases.py moto-5.2.7.tar.gz

`pip download --no-deps --no-binary=moto moto==5.2.7` fetches that. Exits 1 unless just the listed cases fail.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from xml.etree import ElementTree

EXPECTED_TO_FAIL = {
    "test_list_open_workflow_executions": "filters on a workflowId that no run has, yet expects a match",
    "test_list_closed_workflow_executions": "filters on a workflowId that no run has, yet expects a match",
    "test_poll_for_decision_task_previous_started_event_id": "wants the member absent from the first task",
    "test_respond_decision_task_completed_with_schedule_activity_task": "wants defaulted timeouts left out",
    "test_cancel_workflow_decision": "wants cancelRequested true though nobody asked",
    "test_signal_workflow_execution": "wants two open decision tasks, where the model allows one",
    "test_count_pending_decision_tasks": "counts a started decision task as pending",
}
OFFLINE = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


def run_cases(archive, folder):
    """Return the element of each case in pytest's report."""
    with tarfile.open(archive) as tar:
        tar.extractall(folder, (each for each in tar if "/tests/test_swf/" in each.name), filter="data")
    (tests,) = folder.glob("*/tests")
    # Not this folder, whose other scripts would hide modules of the same name.
    shutil.copy(Path(__file__).with_name("moto_adapter.py"), tests)
    options = ["-q", "-p", "moto_adapter", "-p", "no:cacheprovider", "--junitxml=report.xml", "--tb=line"]
    env = os.environ | OFFLINE | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-m", "pytest", *options, "test_swf/responses"], cwd=tests, env=env)
    return list(ElementTree.parse(tests / "report.xml").iter("testcase"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="moto's source distribution")
    with tempfile.TemporaryDirectory() as folder:
        cases = run_cases(parser.parse_args().archive, Path(folder))
    failed = {case.get("name") for case in cases if len(case)}
    print(f"{len(cases) - len(failed)} of {len(cases)} pass")
    for name in sorted(failed | EXPECTED_TO_FAIL.keys()):
        print(f"{name}: {EXPECTED_TO_FAIL.get(name, 'FAILS UNEXPECTEDLY') if name in failed else 'NOW PASSES'}")
    sys.exit(failed != EXPECTED_TO_FAIL.keys())
