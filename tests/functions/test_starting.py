"""fdlsim init, run and explore on a flow whose template limits its function."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

import fdlsim as fs
from fdlsim.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:These figures rest on placeholders")

FILES = Path(__file__).parent / "files"
TEMPLATES = [
    ("function-limit.s.yaml", "Charge", {"charge": {"timeout": 3, "concurrency": 5}}),
    ("function-limit.yml", "shrink", {"shrink": {"timeout": 30}}),
]


def cli(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def initialised(template):
    assert cli("init", template).exit_code == 0
    (written,) = template.parent.glob("*.scenario.yaml")
    return written


@pytest.mark.parametrize(("name", "task", "limits"), TEMPLATES)
def test_init_writes_the_templates_limits_and_a_slow_mock_is_killed(tmp_path, name, task, limits):
    written = initialised(Path(shutil.copy(FILES / name, tmp_path)))
    assert yaml.safe_load(written.read_text())["functions"] == limits
    assert "override it. Delete one to follow the template again.\nfunctions:" in written.read_text()
    assert fs.run(fs.load_scenario(written)).succeeded

    (function,) = limits.values()
    killed = json.loads(cli("run", written, "--set", f"activities.{task}.duration=40", "--json").stdout)
    assert (killed["error"], killed["duration"]) == ("FC.Unknown", function["timeout"])
    bare = fs.run(fs.load(FILES / name), activities={task: {"duration": 40}})
    assert (bare.error, bare.duration) == ("FC.Unknown", function["timeout"])


def test_a_placeholder_takes_under_half_of_its_functions_timeout(tmp_path):
    template = tmp_path / "s.yaml"
    template.write_text((FILES / "function-limit.s.yaml").read_text().replace("timeout: 3,", "timeout: 1,"))
    assert fs.run(fs.load_scenario(initialised(template))).duration == 0.1


def test_explore_tries_the_templates_limits(tmp_path):
    written = initialised(Path(shutil.copy(FILES / "function-limit.s.yaml", tmp_path)))
    said = cli("explore", written, "--skip", "no_unhandled_error", "--verbose").stdout
    assert "fails with FC.ResourceThrottled" in said
    assert "fails with FC.Unknown" in said
    assert "times out" not in said
