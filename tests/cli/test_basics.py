"""fdlsim run, simulate, check and init."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from building import flow, state, task
from click.testing import CliRunner

from fdlsim.cli import main

FLOWS = Path(__file__).parents[2] / "flows"
ORDER = FLOWS / "order.scenario.yaml"


def cli(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def written(folder, definition, **fields):
    (folder / "flow.yaml").write_text(yaml.safe_dump(definition.definition))
    (folder / "scenario.yaml").write_text(yaml.safe_dump({"flow": "flow.yaml", **fields}))
    return folder / "scenario.yaml"


def test_run_tells_the_story_and_a_failed_execution_is_still_a_result(tmp_path):
    file = written(tmp_path, flow(task("Pay", Timeout=2)), activities={"Pay": {"duration": 3}})
    result = cli("run", file)
    assert result.exit_code == 0
    assert "Pay: timed out (2 s) with FnF.TaskTimeout, but took effect at 3.000" in result.stdout
    assert result.stdout.startswith("Failed with FnF.TaskTimeout after 2 s, at Pay.\n")
    assert "SCHEDULE_TO_CLOSE" not in result.stdout
    assert json.loads(cli("run", file, "--json", "--set", "states.Pay.Timeout=3").stdout)["status"] == "Succeeded"


def test_run_takes_a_bare_flow_and_an_input(tmp_path):
    written(tmp_path, flow(state("Pass", "P")))
    (tmp_path / "input.json").write_text('{"名": 1}', encoding="utf-8-sig")
    for given in ('{"名": 1}', f"@{tmp_path / 'input.json'}"):
        assert json.loads(cli("run", tmp_path / "flow.yaml", "--input", given, "--json").stdout)["output"] == {"名": 1}


@pytest.mark.parametrize(("format", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_simulate_writes_tables_that_agree_with_its_summary(tmp_path, format, read):
    result = cli("simulate", ORDER, "-n", 500, "--within", 3, "--json", "--out", tmp_path / "out", "--format", format)
    executions = read(tmp_path / "out" / f"executions.{format}")
    on_time = ((executions["status"] == "Succeeded") & (executions["duration"] <= 3)).mean()
    assert json.loads(result.stdout)["summary"]["on_time"]["estimate"] == pytest.approx(on_time)
    assert {file.stem for file in (tmp_path / "out").iterdir()} >= {"executions", "states", "attempts", "events"}


def test_names_do_not_become_formulas_or_terminal_commands(tmp_path):
    file = written(tmp_path, flow(task("=1+1")), activities={"*": {"error": "\x1b[2J"}})
    assert "\x1b" not in CliRunner().invoke(main, ["run", str(file), "--out", str(tmp_path)], color=True).output
    assert pd.read_csv(tmp_path / "attempts.csv")["state"].tolist() == ["'=1+1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", FLOWS / "order.yaml"], "has no mock"),
        (["run", ORDER, "--input", "[1"], "--input"),
        (["run", ORDER, "--input", "3"], "must be a JSON object"),
        (["run", ORDER, "--set", "states.Charg.Timeout=1"], "Did you mean 'Charge'?"),
        (["run", ORDER, "--out", FLOWS / "order.yaml" / "below"], "order.yaml"),
        (["simulate", ORDER, "-n", -5], "-n must be"),
        (["simulate", ORDER, "-n", 5, "--within", "nan"], "'--within': must be a time"),
        (["simulate", ORDER, "-n", 5, "--good", "Shiped"], "Did you mean 'Shipped'?"),
        (["simulte"], "Did you mean 'simulate'?"),
        (["check", __file__], "test_basics.py"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(arguments, message):
    result = cli(*arguments)
    assert result.exit_code == 2
    assert message in result.output


@pytest.mark.parametrize("name", ["order", "transcode", "export", "approval"])
def test_init_writes_a_scenario_that_succeeds_and_never_replaces_one(tmp_path, name):
    file = shutil.copy(FLOWS / f"{name}.yaml", tmp_path)
    assert cli("check", file).exit_code == cli("init", file).exit_code == 0
    scenario = tmp_path / f"{name}.scenario.yaml"
    assert json.loads(cli("run", scenario, "--json").stdout)["status"] == "Succeeded"
    scenario.write_text("mine")
    assert (cli("init", file).exit_code, scenario.read_text()) == (2, "mine")


@pytest.mark.parametrize("file", [FLOWS / "order.yaml", ORDER])
def test_check_does_not_import_pandas(file):
    code = "import sys, fdlsim.cli; fdlsim.cli.main(standalone_mode=False); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, "check", file], capture_output=True).returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_long_simulation():
    code = (
        "import signal, sys, fdlsim as fs; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "scenario = fs.load_scenario(sys.argv[1]);"
        "fs.simulate(scenario.vary({'input': lambda rng: print(flush=True) or {'order': 1}}), 10**8)"
    )
    with subprocess.Popen([sys.executable, "-c", code, ORDER], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert b"Interrupted: " in child.communicate(timeout=60)[1]


def test_no_output_replaces_a_flow_or_the_history_that_is_read(tmp_path):
    file = written(tmp_path, flow(task("Pay")), activities={"Pay": {"duration": 1}})
    assert cli("simulate", file, "-n", 50, "--out", tmp_path / "history").exit_code == 0
    before = {each: each.read_bytes() for each in tmp_path.rglob("*.*")}
    for arguments in [
        ("simulate", file, "--report", tmp_path / "flow.yaml"),
        ("draw", file, "--format", "dot", "-o", tmp_path / "flow.yaml"),
        ("sweep", file, "--vary", "states.Pay.Timeout=1,2", "--out", file),
        ("replay", file, tmp_path / "history", "--out", tmp_path / "history"),
    ]:
        assert cli(*arguments).exit_code == 2
    assert {each: each.read_bytes() for each in tmp_path.rglob("*.*")} == before
