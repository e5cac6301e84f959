"""No command loses a file, and bad paths are refused before the run."""

import errno
import os
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import fdlsim as fs
from fdlsim.cli import main

FLOW = """\
Type: StateMachine
Name: pay
SpecVersion: v1
StartAt: Pay
States:
  - Name: Pay
    Type: Task
    Action: FC:InvokeFunction
    Parameters: {resourceArn: "acs:fc:::functions/pay", invocationType: Sync}
    Timeout: 1
    End: true
"""
VARY = "--vary states.Pay.Timeout=1,3"
# Each ends with the option that names a file to write.
WRITERS = [
    "simulate s.yaml -n 5 --report",
    "assess s.yaml -n 5 --target 0.1 --set states.Pay.Timeout=3 --report",
    "draw s.yaml --format dot --out",
    f"sweep s.yaml {VARY} -n 5 --out",
    "compare s.yaml --change states.Pay.Timeout=3 -n 5 --out",
    f"tune s.yaml {VARY} -n 500 --target 0.5 --patch",
    "fit s.yaml history --out",
    "replay s.yaml history --report",
]


def cli(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def refusal(line):
    """Return the message of a command that must be refused, and must change nothing."""
    before, done = contents(), cli(line)
    assert (done.exit_code, done.stdout) == (2, "")
    assert contents() == before
    return done.stderr


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flow.yaml").write_text(FLOW)
    Path("s.yaml").write_text("flow: flow.yaml\nactivities: {Pay: {duration: 2}}")
    fs.simulate(fs.load_scenario("s.yaml").vary({"states.Pay.Timeout": 3}), 30).export("history")


@pytest.mark.parametrize("command", WRITERS)
def test_a_users_file_is_replaced_only_by_force(command):
    Path("mine.csv").write_text("mine")
    assert "--force" in refusal(f"{command} mine.csv")
    cli(f"{command} mine.csv --force")
    assert Path("mine.csv").read_text("utf-8") != "mine"


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("name", ["s.yaml", "flow.yaml", "history/../flow.yaml", "absent/../s.yaml", "soft", "hard"])
def test_an_input_is_never_replaced(command, name):
    os.symlink("flow.yaml", "soft")
    os.link("flow.yaml", "hard")
    assert "an input of this command" in refusal(f"{command} {name} --force")


@pytest.mark.parametrize("command", WRITERS)
def test_a_missing_folder_is_refused_before_the_run(command, monkeypatch):
    monkeypatch.setattr("fdlsim.simulation.simulator.Simulator.__init__", lambda *_, **__: pytest.fail("it ran"))
    assert "there is no folder" in refusal(f"{command} absent/out.html")


def test_an_unwritable_folder_is_refused(monkeypatch):
    def denied(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", denied)
    for option in ("--out new/tables", "--report page.html"):
        assert "takes no new files" in refusal(f"simulate s.yaml {option}")


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("init flow.yaml", "flow.scenario.yaml"),
        ("fit flow.yaml history", "flow.fitted.scenario.yaml"),
        (f"sweep s.yaml {VARY} -n 5 --out t.csv", "t.csv"),
        ("run s.yaml --out tables", "tables/attempts.csv"),
    ],
)
def test_earlier_output_is_replaced_until_it_is_edited(line, file):
    assert [cli(line).exit_code, cli(line).exit_code] == [0, 0]
    Path(file).write_bytes(Path(file).read_bytes() + b"# mine\n")
    assert "has been changed since fdlsim wrote it" in refusal(line)


@pytest.mark.parametrize(
    "line",
    [
        "fit flow.yaml history --out history/attempts.csv",
        "fit flow.yaml history/*.csv --out history/states.csv",
        "replay flow.yaml history --out history",
        "replay flow.yaml history --out history/replayed",
        "replay flow.yaml history/attempts.csv --out history --format parquet",
        "replay flow.yaml history/attempts.csv --out absent/../history --format parquet",
    ],
)
def test_a_history_is_an_input_though_fdlsim_wrote_it(line):
    assert "history" in refusal(f"{line} --force")


@pytest.mark.parametrize("name", ["template.yaml", "flow.yaml"])
def test_both_a_template_and_the_definition_that_it_points_to_are_inputs(name):
    Path("template.yaml").write_text("resources: {pay: {props: {name: pay, definition: flow.yaml}}}")
    Path("s.yaml").write_text("flow: {path: template.yaml}\nactivities: {Pay: {duration: 2}}")
    for file in ("s.yaml", "template.yaml"):
        assert "an input" in refusal(f"draw {file} --format dot --out {name} --force")


def test_two_outputs_cannot_share_a_name():
    assert "two outputs" in refusal(f"sweep s.yaml {VARY} --out x --report ./x")
    assert "two outputs" in refusal("simulate s.yaml --out new --report new/attempts.csv")


def test_a_report_may_go_into_the_new_folder_of_tables():
    assert cli("simulate s.yaml -n 5 --out new --report new/page.html").exit_code == 0
    assert Path("new/page.html").read_text("utf-8").startswith("<!doctype html>")
