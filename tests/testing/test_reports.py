"""What a search says, and the test that it prints."""

import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from fdl.support import machine, retry, task
from hypothesis import given, settings
from hypothesis.errors import FailedHealthCheck
from testing.bugs import BUGS, scenario

import fdlsim as fs
from fdlsim.cli import main
from fdlsim.testing import always_ends, at_most_once, executions, explore, search

RETRIED = scenario(machine(task("Charge", Retry=[retry()])))
ORDER = (Path(__file__).parents[2] / "flows/order.scenario.yaml").as_posix()
quick = settings(derandomize=True, database=None, deadline=None)


def charged_once(execution):
    assert execution.effects("Charge") <= 1, "charged twice"


def run_pasted(text, *arguments, **names):
    namespace = globals() | names
    exec(text[text.index("import fdlsim\n" if "import fdlsim\n" in text else "from fdlsim.testing") :], namespace)
    (test,) = (value for name, value in namespace.items() if name.endswith("_counterexample"))
    test(*arguments)


def test_a_report_tells_the_story_and_its_test_fails_until_the_flow_is_mended(monkeypatch):
    report = explore(RETRIED, charged_once)
    assert not report
    assert str(report).startswith("Counterexample: charged_once breaks when Charge fails with an unexpected error")
    assert "Charge fails with Sim.Unexpected after taking effect" in repr(report)
    assert "2.000     3.000  Charge, attempt 2: succeeded" in repr(report)
    with pytest.raises(AssertionError, match="charged twice"):
        run_pasted(report.test)
    monkeypatch.setitem(globals(), "RETRIED", RETRIED.vary({"states.Charge.Retry": None}))
    run_pasted(report.test)


@pytest.mark.parametrize("name", ["race_on_a_global", "unknown_verdict_is_shipped", "key_rebuilt_on_each_attempt"])
def test_an_unnamed_scenario_becomes_a_fixture(name):
    bug = BUGS[name]
    text = search(bug.build(False), bug.invariant).test
    names = {"discount_stands": bug.invariant}
    with pytest.raises(AssertionError):
        run_pasted(text, bug.build(False), **names)
    run_pasted(text, bug.build(True), **names)


@pytest.mark.parametrize("name", ["page.html", "page.md"])
def test_a_report_of_a_counterexample_has_no_payloads(name, tmp_path):
    subject = scenario(machine(task("Charge")), {"card": "SECRET"})

    def is_discreet(execution):
        assert "key" not in str(execution.output), execution.output

    found = explore(subject, is_discreet, results={"Charge": [{"key": "SECRET"}]})
    assert "SECRET" in str(found)
    fs.write_report(found, tmp_path / name)
    page = (tmp_path / name).read_text("utf-8")
    assert ("Charge returns another result" in page, "SECRET" in page) == (True, False)


def test_users_text_stays_text_in_the_printed_test():
    code, note = "'); raise SystemExit('", '"""\n\\N'
    subject = scenario(machine(task("扣款", Retry=[retry(code)])), {note: code})
    with pytest.raises(AssertionError, match="2 times"):
        run_pasted(explore(subject, at_most_once("扣款")).test, subject)


def notes_of(test):
    with pytest.raises(AssertionError) as failure:
        test()
    return "\n".join(failure.value.__notes__)


@quick
@given(executions(RETRIED))
def decorated(execution):
    assert execution.effects("Charge") <= 1, "charged twice"


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (quick(given(executions(RETRIED))(charged_once)), "charged twice"),
        (quick(given(executions(RETRIED))(at_most_once("Charge"))), "2 times"),
        (decorated, "charged twice"),
    ],
)
def test_given_prints_the_timeline_and_a_test(test, message):
    notes = notes_of(test)
    assert "With 1 fault:" in notes
    assert "Charge, attempt 2: succeeded" in notes
    with pytest.raises(AssertionError, match=message):
        run_pasted(notes.partition("\nFailing")[0].partition("\nFalsifying")[0])


def test_a_printed_test_that_cannot_call_the_assertion_does_not_pass():
    @quick
    @given(executions(RETRIED), executions(RETRIED, max_faults=0))
    def two(first, second):
        assert first.duration == second.duration

    assert "raise NotImplementedError" in notes_of(two)


def test_returning_false_never_passes():
    def is_quick(execution):
        return execution.duration < 2

    assert explore(RETRIED, is_quick).failure == search(RETRIED, is_quick).failure == "is_quick returned False"
    with pytest.raises(FailedHealthCheck, match="returned False"):
        quick(given(executions(RETRIED))(lambda execution: False))()


@pytest.mark.parametrize("invariant", [lambda e: e.effects("Charge"), lambda e: (yield), lambda e: always_ends])
def test_an_answer_that_is_no_verdict_is_refused(invariant):
    with pytest.raises(TypeError, match="must assert, or return True or False"):
        explore(RETRIED, invariant)


def test_a_search_with_nothing_to_check_is_refused():
    with pytest.raises(fs.ScenarioError, match="at least one invariant"):
        explore(RETRIED)


def test_a_bug_in_an_invariant_is_raised_with_its_execution():
    with pytest.raises(TypeError) as bug:
        explore(RETRIED, lambda execution: execution.output["Body"] == {}, max_faults=4)
    assert "With 4 faults" in bug.value.__notes__[0]


def test_a_budget_that_runs_out_is_reported():
    # 1 run with no fault, 2 with one and 4 with two.
    whole = explore(RETRIED, always_ends, max_runs=7)
    assert (bool(whole), whole.runs) == (True, 7)
    assert "every combination of up to 2 faults" in repr(whole)
    with pytest.warns(fs.FlowWarning, match="explore is incomplete"):
        cut = explore(RETRIED, always_ends, max_runs=6)
    assert (bool(cut), cut.complete, cut.runs, cut.counterexample) == (False, False, 6, None)
    with pytest.raises(AssertionError, match=r"(?s)^No verdict.*up to 1 fault .* only some with 2 faults"):
        cut.assert_holds()


def test_the_usual_queries_do_not_even_import_pandas():
    script = f"""
import sys, fdlsim as fs
from fdlsim.testing import *
from fdlsim.testing.invariants import ready
checks = ready(within=999, undone=[("Reserve", "Release")], once=["Ship"], ordered=[("Charge", "Ship")])
queries = lambda e: bool([e.calls(), e.visits(), e.effects("Charge", key="order"), e.path, e.timeline()])
assert "No counterexample" in repr(explore(fs.load_scenario({ORDER!r}), *checks, queries, max_faults=1))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["-k", "1"], 0, "Covered every combination of up to 1 fault"),
        (["-k", "1", "--before", "Ship", "Charge"], 1, "'Charge' took effect at 1.2 s, before 'Ship' had"),
        (["-k", "1", "--once", "Charge", "--reliable", "Charge", "--json"], 0, '"holds": true'),
        (["-k", "1", "--once", "Charge:order"], 0, "idempotency_key='order'"),
        (["--max-runs", "3"], 1, "No verdict"),
        (["--once", "Chrge"], 2, "Did you mean 'Charge'?"),
        (["--skip", "always"], 2, "must be one of always_ends"),
    ],
)
def test_the_command(arguments, status, text):
    result = CliRunner().invoke(main, ["explore", ORDER, *arguments], catch_exceptions=False)
    assert (result.exit_code, text in result.output) == (status, True), result.output


def test_the_commands_test_stands_alone():
    output = CliRunner().invoke(main, ["explore", ORDER, "--within", "6", "--set", "states.Ship.Timeout=7"]).output
    assert ".vary({'states.Ship.Timeout': 7})" in output
    with pytest.raises(AssertionError, match="more than 6 s"):
        run_pasted(output)
