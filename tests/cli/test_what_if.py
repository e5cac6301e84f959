import json

import pandas as pd
import pytest
from click.testing import CliRunner
from studies.whatif import STEPS

from fdlsim.cli import main

TIMEOUT = "states.Work.timeoutSeconds"


@pytest.fixture
def fdlsim(tmp_path, monkeypatch):
    """Run a command on work that succeeds 1 - e^(-2 * timeout) of the time: 86% at 1 s, and 98% at 2 s."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flow.yaml").write_text(STEPS)
    work = "{duration: {exponential: {mean: 1}}, persistence: 0}"
    (tmp_path / "s.yaml").write_text(f"flow: flow.yaml\nactivities: {{Work: {work}}}")
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [
        ("--target 0.8", 0, "Target met"),
        ("--target 0.9", 1, "Target not met"),
        ("--target 0.8 --within 1", 1, "Target not met"),
        ("--target 0.8 --set activities.Work.persistence=null", 1, "Undecided"),
        (f"--target 0.999 -n 100 --set {TIMEOUT}=60", 1, "Undecided"),
    ],
)
@pytest.mark.parametrize("command", ["simulate", "assess"])
def test_the_gate_passes_only_a_target_that_is_shown_to_be_met(fdlsim, command, options, status, verdict):
    done = fdlsim(f"{command} s.yaml {options}")
    assert (done.exit_code, done.stdout.partition(":")[0]) == (status, verdict)


def test_precision_sets_the_length_of_a_run(fdlsim):
    row = json.loads(fdlsim("simulate s.yaml -n 100 --precision 0.02 --json").stdout)["summary"]["success_rate"]
    assert 0.01 < row["estimate"] - row["low"] <= 0.02


def test_compare_takes_a_change_or_another_version(fdlsim, tmp_path):
    (tmp_path / "new.yaml").write_text(STEPS.replace("timeoutSeconds: 1", "timeoutSeconds: 2"))
    changed = json.loads(fdlsim(f"compare s.yaml --change {TIMEOUT}=2 -n 1000 --json").stdout)
    versions = json.loads(fdlsim("compare s.yaml new.yaml -n 1000 --json").stdout)
    assert (changed["comparison"], changed["changed"]) == (versions["comparison"], versions["changed"])
    assert changed["comparison"]["success_rate"]["difference"] == pytest.approx(0.117, abs=0.04)
    assert fdlsim("compare s.yaml new.yaml -n 100").stdout.startswith("Work's timeout from 1 s to 2 s is better")


def test_sweep_reads_lists_and_ranges_and_writes_its_table(fdlsim):
    done = fdlsim(f"sweep s.yaml --vary {TIMEOUT}=1..5:2 --vary states.Work.retry[0].maxAttempts=1,2 -n 50 --out t.csv")
    assert (done.exit_code, pd.read_csv("t.csv")[TIMEOUT].tolist()) == (0, [1, 1, 3, 3, 5, 5])


def test_tune_writes_a_patch_only_when_the_target_is_met(fdlsim, tmp_path):
    line = f"tune s.yaml --vary {TIMEOUT}=1,2 --minimize {TIMEOUT} -n 2000 --patch p.diff --json --target"
    assert (fdlsim(f"{line} 0.999").exit_code, (tmp_path / "p.diff").exists()) == (1, False)
    done = fdlsim(f"{line} 0.95")
    assert (done.exit_code, json.loads(done.stdout)["settings"]) == (0, {TIMEOUT: 2})
    assert "+    timeoutSeconds: 2  # for each attempt\n" in (tmp_path / "p.diff").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep s.yaml --vary states.Wrok.timeoutSeconds=1,2", "Did you mean 'Work'"),
        (f"sweep s.yaml --vary {TIMEOUT}=1 --vary {TIMEOUT}=2", "given twice"),
        ("simulate s.yaml --target 99.9", "--target must be a share"),
        ("assess s.yaml --target 0.9 -n 10 --cap 10", "--cap has no meaning beside -n"),
        ("compare s.yaml", "give a second file"),
    ],
)
def test_bad_input_exits_with_2(fdlsim, line, message):
    done = fdlsim(line)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_sensitivity_leads_with_what_to_measure(fdlsim, tmp_path):
    done = fdlsim("sensitivity s.yaml -n 4000 --out rows.csv --report page.html")
    assert done.stdout.startswith("Go and measure how long Work takes.")
    assert pd.read_csv(tmp_path / "rows.csv")["reading"].tolist() == ["clear"]
    (row,) = json.loads(fdlsim("sensitivity s.yaml -n 4000 --factor 2 --json").stdout)["table"]
    assert row["difference"] == pytest.approx(0.135 - 0.368, abs=0.03)  # e^-2 - e^-1


def test_headroom_passes_only_if_the_target_is_met_today(fdlsim):
    done = fdlsim("headroom s.yaml activities.Work.scale --target 0.5 -n 4000 --json --report page.html")
    room = json.loads(done.stdout)
    assert done.exit_code == 0
    assert 2.5 < room["value"] < 2.885 < room["high"]  # 2 / ln 2
    done = fdlsim(f"headroom s.yaml {TIMEOUT} --target 0.95 -n 4000 --to 5s")
    assert (done.exit_code, done.stdout.partition(":")[0]) == (1, "No headroom")
    assert "It is met at 2 " in done.stdout
