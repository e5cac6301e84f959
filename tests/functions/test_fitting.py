"""Fitting a known truth back, from its function's log and from its executions. Nothing may count twice."""

import json
import warnings

import numpy as np
import pytest
import simpy
import yaml
from building import flow, retry, simulate
from click.testing import CliRunner
from functions.calling import calling, one_function

import fdlsim as fs
from fdlsim.cli import main
from fdlsim.scenario.evidence import beyond_observed

pytestmark = pytest.mark.filterwarnings("ignore::fdlsim.FlowWarning")

WORK = {"duration": fs.lognormal(1, sigma=0.5)}
TWICE = flow(calling("First", "fn"), calling("Second", "fn"), calling("Last", "other"))


def fit(*arguments, **options):
    """Return the fitted scenario, and all that was said."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        fitted = fs.fit(*arguments, **options)
    return fitted, " ".join([*(str(each.message) for each in said), *beyond_observed(fitted)])


def median(duration):
    return duration if isinstance(duration, float) else duration.ranked().quantile(np.array([0.5]))[0]


def write_log(results, path, functions, lengths=True):
    """Write a record for each attempt of these tasks that reached its function."""
    records = [
        {
            "functionName": functions[row.state],
            "requestId": f"r{number}",
            "invocationStartTimestamp": str(round(1.7e12 + 1000 * row.started)),
            "durationMs": f"{1000 * (row.work_ended - row.started - row.cold_start):.2f}",
            "hasFunctionError": str(row.outcome == "Failed").lower(),
            "isColdStart": str(row.cold_start > 0).lower(),
            **({"coldStartLatencyMs": f"{1000 * row.cold_start:.2f}"} if row.cold_start and lengths else {}),
        }
        for number, row in enumerate(results.attempts.dropna(subset="started").itertuples())
    ]
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def as_events(results, folder):
    fs.write_history(results, folder / "history.json")
    return folder / "history.json"


def cold_share(results):
    return (results.attempts["cold_start"] > 0).mean()


@pytest.fixture(scope="module")
def truth():
    mock = WORK | {"errors": {"FC.Unknown": 0.05}}
    scenario = fs.Scenario(
        TWICE,
        activities={"First": mock, "Second": mock, "Last": {"duration": 0.25}},
        functions={"fn": {"cold_start": fs.lognormal(4, sigma=0.2), "idle_timeout": 60}},
        arrivals=fs.poisson(0.02),
    )
    return simulate(scenario, 1000)


@pytest.fixture
def log(truth, tmp_path):
    return write_log(truth, tmp_path / "log.jsonl", {"First": "fn", "Second": "fn", "Last": "other"})


@pytest.mark.parametrize("read_with", [TWICE, None])
def test_a_log_gives_each_functions_work_errors_and_cold_starts(truth, log, read_with):
    fitted, said = fit(TWICE, fs.read_history(log, read_with))
    first, function = fitted.activities["First"], fitted.functions["fn"]
    assert first.duration == fitted.activities["Second"].duration
    assert median(first.duration) == pytest.approx(1, rel=0.05)
    assert first.errors["FC.Unknown"].probability == pytest.approx(0.05, abs=0.015)
    assert fitted.activities["Last"].duration == 0.25
    assert (median(function.cold_start), function.idle_timeout) == pytest.approx((4, 60), rel=0.05)
    assert (fitted.arrivals.rate, fitted.correlation) == (pytest.approx(0.02, rel=0.1), 0)
    assert "assume that only this flow calls 'fn'" in said
    assert cold_share(simulate(fitted, 3000)) == pytest.approx(cold_share(truth), rel=0.15)
    assert "were cold in the history" not in said
    assert "p50 of fn" in fitted.back_test.figures
    assert not fitted.back_test.failures


def test_the_bases_arrivals_are_kept_and_a_share_of_cold_starts_that_is_missed_is_told(log):
    fitted, _ = fit(fs.Scenario(TWICE, arrivals=fs.poisson(1)), log)
    assert fitted.arrivals.rate == 1
    assert any("calls of 'fn' were cold in the history" in note for note in simulate(fitted, 1).notes)


def test_a_log_that_is_never_quiet_does_not_tell_the_idle_timeout(tmp_path):
    scenario = one_function({"cold_start": 1, "idle_timeout": 20}, WORK, fs.poisson(10))
    fitted, _ = fit(scenario.flow, write_log(simulate(scenario, 500), tmp_path / "log.jsonl", {"Work": "fn"}))
    assert fitted.functions["fn"].given() == {"cold_start": 1}


def test_cold_starts_of_unknown_length_are_asked_for(tmp_path):
    scenario = one_function({"cold_start": 1}, WORK, fs.poisson(0.01))
    log = write_log(simulate(scenario, 100), tmp_path / "log.jsonl", {"Work": "fn"}, lengths=False)
    assert "so state functions.fn.cold_start" in fit(scenario.flow, log)[1]
    assert fit(scenario, log)[0].functions["fn"].cold_start == 1


def test_a_log_of_other_functions_is_refused(log):
    with pytest.raises(fs.HistoryError, match="the log has requests of 'fn', 'other', but the flow waits for third"):
        fs.fit(flow(calling("Work", "third")), log)


def test_the_command_fits_a_log(log, tmp_path):
    (tmp_path / "flow.yaml").write_text(yaml.safe_dump(TWICE.definition))
    said = CliRunner().invoke(main, ["fit", str(tmp_path / "flow.yaml"), str(log)], catch_exceptions=False).stdout
    assert f"its history of {len(log.read_text().splitlines()):,} requests." in said
    assert "The function fn has a median cold start" in said
    saved = fs.load_scenario(tmp_path / "flow.fitted.scenario.yaml")
    assert median(saved.functions["fn"].cold_start) == pytest.approx(4, rel=0.05)


def pooled(call):
    with call.world.request() as turn:
        yield turn
        yield call.env.timeout(call.rng.exponential(0.5))


LOAD, FAILING, LIMITED = fs.poisson(1), WORK | {"errors": {"Boom": 0.4}}, WORK | {"rate_limit": "api"}
TRUTHS = {
    "cold starts": one_function({"cold_start": 3, "idle_timeout": 1, "timeout": 3}, WORK, LOAD),
    "kills": one_function({"timeout": 1.3}, WORK, LOAD),
    "throttling": one_function({"concurrency": 1}, WORK, LOAD),
    "retries": one_function({"async_retries": 1, "timeout": 2}, FAILING, LOAD, asynchronous=True),
    "refusals": one_function({}, LIMITED, LOAD, {"rate_limits": {"api": {"calls": 1}}}),
    "waits": one_function({}, LIMITED, fs.poisson(0.5), {"rate_limits": {"api": {"calls": 1, "wait": True}}}),
    "constant scale": one_function({}, WORK | {"scale": 3}, LOAD),
    "scale": one_function({"timeout": 6}, WORK | {"scale": "$Input.n"}, LOAD, {"input": [{"n": 1}, {"n": 5}]}),
    "process": one_function({}, {"process": pooled}, LOAD, {"world": simpy.Resource}, Retry=retry(1)),
}


def figures(results):
    table = results.executions
    return (table["status"] == "Succeeded").mean(), table["duration"].mean()


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("name", TRUTHS)
def test_the_base_adds_nothing_that_the_history_includes(tmp_path, name, from_file):
    base = TRUTHS[name]
    history = simulate(base, 1000, seed=3)
    fitted, said = fit(base, as_events(history, tmp_path) if from_file else history)
    assert figures(simulate(fitted, 4000)) == pytest.approx(figures(history), rel=0.08)
    assert not fitted.back_test.failures
    assert (fitted.functions["fn"].concurrency, fitted.rate_limits) == (
        base.functions["fn"].concurrency,
        base.rate_limits,
    )
    # Events do not tell the work from the cold starts or the retries, which together outlast the timeout.
    is_hidden = from_file and name in ("cold starts", "retries")
    assert (fitted.functions["fn"].timeout != base.functions["fn"].timeout) == is_hidden == ("timeout is now" in said)
    assert "needs workers" not in said


def test_work_that_was_killed_is_fitted_as_longer_than_the_timeout():
    fitted, _ = fit(TRUTHS["kills"], simulate(TRUTHS["kills"], 2000))
    assert (fitted.activities["Work"].errors, fitted.activities["Work"].killed_after) == ({}, None)
    # A lognormal of median 1 and sigma 0.5 is below 2 with the chance Phi(ln 2 / 0.5).
    assert figures(simulate(fitted.vary({"functions.fn.timeout": 2}), 4000))[0] == pytest.approx(0.917, abs=0.03)


def test_masking_keeps_what_a_scale_reads(tmp_path):
    inputs = [{"size": {"pages": pages}, "card": "4929"} for pages in (2, 7)]
    truth = one_function({}, {"duration": 0.5, "scale": "$Input.size.pages"}, LOAD, {"input": inputs})
    fitted, _ = fit(truth.replace(input=None), as_events(simulate(truth, 40), tmp_path))
    assert (fitted.activities["Work"].duration, fitted.activities["Work"].scale) == (0.5, "$Input.size.pages")
    assert {each["size"]["pages"] for each in fitted.input} == {2, 7}
    assert "4929" not in str(fitted.input)


def test_the_platforms_retries_in_a_log_are_runs_of_the_function(tmp_path):
    rng, records = np.random.default_rng(0), []
    for request in range(600):
        for run in range(4):
            failed = rng.random() < 0.5
            start = 1.7e12 + 100_000 * request + 5000 * run
            records.append(("fn", f"r{request}", f"{start:.0f}", "1000", str(failed).lower(), "Async"))
            if not failed:
                break
    header = "functionName,requestId,invocationStartTimestamp,durationMs,hasFunctionError,invocationType"
    (tmp_path / "log.csv").write_text("\n".join([header, *map(",".join, records)]))
    fitted, _ = fit(flow(calling("Work", "fn", asynchronous=True)), tmp_path / "log.csv")
    assert fitted.arrivals.rate == 0.01
    assert figures(simulate(fitted, 4000))[0] == pytest.approx(1 - 0.5**4, abs=0.025)
    assert not fitted.back_test.failures


def test_throttling_by_a_background_is_left_to_the_background():
    batch = fs.Scenario(flow(calling("Other", "fn"), name="batch"), activities={"Other": WORK}, arrivals=LOAD)
    base = one_function({"concurrency": 2}, WORK, LOAD, {"background": [batch]})
    fitted, _ = fit(base, simulate(base, 1000))
    assert (fitted.activities["Work"].errors, fitted.back_test.failures) == ({}, [])
    # Erlang B, for two instances and a load of 2 x exp(0.125).
    assert 1 - figures(simulate(fitted, 4000).own)[0] == pytest.approx(0.44, abs=0.03)


def test_calls_that_join_a_starting_instance_do_not_shorten_its_cold_start():
    base = one_function({"cold_start": 5, "instance_concurrency": 4}, {"duration": 1}, [0, 1, 2, 1000, 1003])
    history = simulate(base)
    assert history.attempts["cold_start"].tolist() == [5, 4, 3, 5, 2]
    assert fit(base, history)[0].functions["fn"].cold_start == 5
