"""``fdlsim review --base``."""

import math
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from building import flow, retry, task
from reviews.projects import answer, found, review, stray, write

BASE = "--base=HEAD"


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")
    git("init", "-q")


def git(*arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *author, *arguments], check=True)


def commit(files):
    write(files)
    git("add", "-A")
    git("commit", "-qm", "Base")


def text_of(*states, **attributes):
    return yaml.safe_dump(flow(*states, **attributes).definition)


def changes(*paths, code="unreachable"):
    both = answer(BASE, *paths)
    return [[each["state"] for each in both[key] if each["code"] == code] for key in ("findings", "mended")]


def test_it_lists_what_is_new_and_what_was_mended():
    commit({"a.yaml": stray("Kept", "Mended"), "same.yaml": stray("Old")})
    assert review(BASE).exit_code == 0
    write({"a.yaml": stray("New", "Kept")})
    assert changes() == [["New"], ["Mended"]]
    result = review(BASE)
    assert (result.exit_code, "1 new warning in 2 flows since HEAD (1 mended" in result.stdout) == (1, True)


def test_moved_lines_and_changed_figures_are_not_new():
    commit({"a.yaml": text_of(task("Pay", Timeout=100), Timeout=10)})
    write({"a.yaml": "# A comment\n\n" + text_of(task("Pay", Timeout=2000), Timeout=12)})
    assert found(code="timeout-never-fires")
    assert changes(code="timeout-never-fires") == [[], []]


@pytest.mark.parametrize("paths", [[], ["new"], ["new/b.yaml"]])
def test_a_file_that_is_moved_and_renamed_keeps_its_findings(paths):
    commit({"old/a.yaml": stray("Kept", "Other", name="a"), "old/c.yaml": stray("X", "Y", "Z", name="c")})
    os.remove("old/a.yaml")
    write({"new/b.yaml": stray("Kept", "Other", "New", name="b")})
    assert changes(*paths) == [["New"], []]


def test_a_renamed_flow_keeps_the_findings_of_a_scenario_that_stays():
    commit({"a.yaml": stray("Kept"), "my.scenario.yaml": "flow: a.yaml"})
    git("mv", "a.yaml", "b.yaml")
    write({"my.scenario.yaml": "flow: b.yaml"})
    assert changes("b.yaml") == changes("my.scenario.yaml") == [[], []]


def test_a_copy_is_new_and_a_deleted_flow_is_mended():
    commit({"a.yaml": stray("A"), "gone.yaml": stray("X", "Y", name="gone")})
    os.remove("gone.yaml")
    write({"copy.yaml": stray("A")})
    assert changes() == [["A"], ["X", "Y"]]
    assert changes("copy.yaml") == [["A"], []]


def test_breaking_a_file_mends_nothing():
    commit({"a.yaml": stray("Lost")})
    write({"a.yaml": stray("Lost").replace("StartAt: Start", "StartAt: Nowhere")})
    assert (changes(), review(BASE).exit_code) == ([[], []], 1)


@pytest.mark.parametrize("count", [2, 12])
def test_a_finding_on_many_states_is_new_only_if_it_gains_one(count):
    tasks = [task(f"T{number}") for number in range(count)]
    commit({"a.yaml": text_of(*tasks)})
    write({"a.yaml": text_of(task("T0", Retry=retry(3, errors=["FC.ResourceThrottled"])), *tasks[1:])})
    assert changes(code="no-throttle-retry") == [[], []]
    write({"a.yaml": text_of(*tasks, task("Another"))})
    assert changes(code="no-throttle-retry") == [["T0"], []]


def test_a_finding_of_a_run_is_new_only_if_it_gains_a_task():
    def retrying(*names):
        return text_of(*(task(name, **{"Retry": retry(1)} if name in names else {}) for name in ("One", "Two", "Six")))

    commit({"a.yaml": retrying("One", "Two")})
    write({"a.yaml": retrying("Two")})
    assert changes(code="repeated-effect") == [[], []]
    write({"a.yaml": retrying("One", "Six")})
    assert changes(code="repeated-effect") == [["One"], []]


def test_it_works_from_a_folder_inside_or_outside_and_through_links(tmp_path, monkeypatch):
    os.symlink("flows", "link")
    commit({"flows/a.yaml": stray("Kept"), "t/a.scenario.yaml": "flow: ../link/a.yaml"})
    write({"flows/a.yaml": stray("Kept", "New")})
    monkeypatch.chdir("t")
    assert changes() == [["New"], []]
    monkeypatch.chdir(tmp_path)
    assert changes("repository/flows") == [["New"], []]


def test_the_work_tree_and_the_index_are_left_as_they_were():
    commit({"a.yaml": stray("A")})
    write({"a.yaml": stray("B")})
    git("add", "-A")
    write({"a.yaml": stray("C")})

    def everything():
        return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}

    before = everything()
    assert changes() == [["C"], ["A"]]
    assert everything() == before


@pytest.mark.parametrize("name", ["absent", "--all", "--output=written", "HEAD..HEAD", "^HEAD", "HEAD:a.yaml", ""])
def test_what_names_no_commit_is_refused(name):
    commit({"a.yaml": stray()})
    result = review(f"--base={name}")
    assert (result.exit_code, "has no revision" in result.stderr) == (2, True)


def test_a_folder_outside_any_repository_is_refused(tmp_path):
    result = review(BASE, tmp_path)
    assert (result.exit_code, "not in a Git repository" in result.stderr) == (2, True)


SCENARIO = """\
flow: {}
slo: {{within: 20, target: 0.99}}
activities:
  Pay: {{duration: {{exponential: {{mean: 1}}}}, persistence: 0}}
"""


def test_an_slo_that_is_lost_fails_and_its_change_is_paired():
    commit({"a.yaml": text_of(task("Pay", Timeout=8)), "a.scenario.yaml": SCENARIO.format("a.yaml")})
    assert answer(BASE)["slos"] == []
    os.remove("a.yaml")
    os.remove("a.scenario.yaml")
    write({"b.yaml": text_of(task("Pay", Timeout=2)), "b.scenario.yaml": SCENARIO.format("b.yaml")})
    (slo,) = answer(BASE)["slos"]
    assert (slo["verdict_before"], slo["verdict"], slo["lost"]) == ("met", "not met", True)
    assert slo["low"] < math.exp(-8) - math.exp(-2) < slo["high"] < -0.12
    result = review(BASE, "--ignore=*")
    assert (result.exit_code, "b.scenario.yaml: the SLO is no longer met" in result.stdout) == (1, True)


def test_an_slo_that_is_still_missed_does_not_fail():
    commit({"a.yaml": text_of(task("Pay", Timeout=2)), "a.scenario.yaml": SCENARIO.format("a.yaml")})
    write({"a.yaml": text_of(task("Pay", Timeout=3))})
    result = review(BASE)
    assert (result.exit_code, "the SLO is still not met" in result.stdout) == (0, True), result.stdout


def test_before_the_first_commit_everything_is_new():
    write({"a.yaml": stray()})
    assert review(BASE).exit_code == 0
    write({"a.yaml": stray("New")})
    assert changes() == [["New"], []]
    assert review("--base=main").exit_code == 2


def test_a_state_that_the_settings_ignore_is_left_out_of_a_list_on_both_sides():
    commit({"a.yaml": text_of(task("A"), task("B"))})
    write({"a.yaml": text_of(task("A"), task("B"), task("C"))})
    ignoring = [f"--ignore=unhandled-errors:a.yaml:{name}" for name in "BC"]
    assert changes(ignoring[0], code="unhandled-errors") == [["A"], []]
    assert changes(*ignoring, code="unhandled-errors") == [[], []]
    assert found("--ignore=unhandled-errors:a.yaml:A", code="unhandled-errors") == [("a.yaml", "B")]
