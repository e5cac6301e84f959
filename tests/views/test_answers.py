"""Every result leads with its answer, and says the same in each rendering."""

import html
import re
import warnings

import pandas as pd
import pytest
from building import catch, flow, retry, state, task
from click.testing import CliRunner
from markdown_it import MarkdownIt
from views.sketches import AWKWARD, scenario, step, steps

import fdlsim as fs
from fdlsim.cli import main

TIMEOUT = "states.Pay.Timeout"
# One execution in ten takes 4 s, and the others 1 s.
TENTH_SLOW = scenario(flow(task("Pay", Timeout=20)), {"Pay": lambda call: 4 if call.execution % 10 == 0 else 1})
# In one execution in two, the first attempt takes 9 s and any other 1 s.
HALF_HANG = scenario(
    flow(task("Pay", Timeout=20, Retry=retry(1))),
    {"Pay": fs.Activity(duration=lambda call: 9 if call.execution % 2 and call.attempt == 1 else 1, persistence=0)},
)
STUDIES = {
    "results": lambda: fs.simulate(TENTH_SLOW, 200),
    "summary": lambda: fs.simulate(TENTH_SLOW, 200).summary(2),
    "assessment": lambda: fs.assess(TENTH_SLOW, within=2, target=0.99),
    "comparison": lambda: fs.compare(TENTH_SLOW, {TIMEOUT: 3}, 200),
    "sweep": lambda: fs.sweep(TENTH_SLOW, {TIMEOUT: [0.5, 3, None]}, 200),
    "advice": lambda: fs.advise_timeout(TENTH_SLOW, "Pay", [0.5, 3], 200),
    "recommendation": lambda: fs.tune(TENTH_SLOW, {TIMEOUT: [3, 5]}, target=0.95, minimize=TIMEOUT),
    "why_slow": lambda: fs.why_slow(fs.simulate(TENTH_SLOW, 200)),
    "critical_path": lambda: fs.critical_path(fs.run(TENTH_SLOW)),
    "execution": lambda: fs.run(TENTH_SLOW),
}


def headline(result, **options):
    return fs.answer(result, **options).headline


def text_of(page):
    return html.unescape(re.sub(r"<[^>]*>", "", page))


@pytest.mark.parametrize(
    ("kind", "expected"),
    {
        "results": "100% of 200 executions succeed, typically in 1 s.",
        "summary": "90% of 200 executions succeed within 2 s.",
        "assessment": "Target not met: 90% succeed within 2 s (between ",
        "comparison": "Pay's timeout from 20 s to 3 s is worse: success falls from 100% to 90%.",
        "sweep": "The best of 3 combinations sets Pay's timeout to none: 100% succeed, against 0% at worst.",
        "advice": "No timeout that was tried clearly beats today's, with which 100% succeed.",
        "recommendation": "Recommended: change Pay's timeout from 20 s to 5 s, which meets the target of 95%.",
        "why_slow": "Pay adds most to slow executions: 3 s more in work. They take 4 s, and typical ones 1 s.",
        "critical_path": "Pay took 4 s of the 4 s (100%), mostly in work.",
        "execution": "Succeeded after 4 s, at Pay.",
    }.items(),
    ids=list(STUDIES),
)
def test_each_rendering_leads_with_the_answer_and_has_no_raw_figures(kind, expected):
    result = STUDIES[kind]()
    answer = fs.answer(result)
    page, markdown = result._repr_html_(), MarkdownIt("gfm-like", {"linkify": False}).render(answer.markdown())
    for text in (str(result), answer.text(verbose=True), text_of(page), text_of(markdown)):
        assert text.startswith(expected)
        assert not re.search(r"\b(nan|NaN|inf|None)\b|\de-\d|task.list|_TO_", text)


def test_a_change_that_helps_by_doing_the_work_twice_says_so_in_its_headline():
    on_time = "on time rises from 50% to 100%"
    repeats = "It also raises repeated effects from none to 500 in 1,000."
    assert headline(fs.compare(HALF_HANG, {TIMEOUT: 2}, 400, within=5)) == (
        f"Pay's timeout from 20 s to 2 s is better: {on_time}. {repeats}"
    )
    assert "But its repeated effects are 500 in 1,000" in headline(
        fs.sweep(HALF_HANG, {TIMEOUT: [2, 20]}, 400, within=5)
    )
    assert "But repeated effects go from none to 500" in headline(
        fs.advise_timeout(HALF_HANG, "Pay", [2], 400, within=5)
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "The proposal, which changes no setting, makes no clear difference"),
        ({"workers.Pay": 3}, "The number of Pay workers from unlimited to 3 makes no clear"),
        (
            {"flow.Timeout": 3, TIMEOUT: 9},
            "Changing the flow's timeout from none to 3 s and Pay's timeout from 20 s to",
        ),
        ({"flow.Timeout": 3, TIMEOUT: 9, "workers.Pay": 3}, "The proposal, with its 3 changes, is worse"),
        ({"states.Pay.Parameters.key": "sk-51"}, "The change to Pay's Parameters.key makes no clear"),
    ],
)
def test_a_comparison_says_what_changed(changes, expected):
    assert headline(fs.compare(TENTH_SLOW, changes, 200)).startswith(expected)


def test_no_headline_passes_placeholders_off_as_figures():
    made_up = scenario(flow(task("Pay", Timeout=20)), {"Pay": fs.Activity(duration=4, placeholder=True)})
    for result in fs.simulate(made_up, 9), fs.sweep(made_up, {TIMEOUT: [3, 5]}, 9), fs.advise_timeout(made_up, n=9):
        assert headline(result).endswith("That rests on placeholder mocks.")
    assert "cannot be judged on these mocks" in headline(fs.compare(made_up, {TIMEOUT: 3}, 9))


def test_an_slo_gives_the_deadline_and_is_named():
    held = TENTH_SLOW.replace(slo={"within": 2, "target": 0.99})
    assert headline(fs.simulate(held, 200)) == "90% of 200 executions succeed within 2 s, and the target is 99%."
    assert headline(fs.simulate(held, 200), within=5) == "100% of 200 executions succeed within 5 s."
    assert fs.compare(held, {TIMEOUT: 3}, 20).within == fs.sweep(held, {TIMEOUT: [3]}, 20).within == 2


def test_a_guess_is_said_once_for_all_its_tasks_and_is_no_warning():
    tasks = [task(name, Timeout=2, Retry=retry(1)) for name in "AB"]
    both = scenario(flow(*tasks), {"*": [fs.Activity(duration=3), fs.Activity(duration=1)]})
    with warnings.catch_warnings(action="error"):
        results = [fs.run(both), fs.simulate(both, 5), fs.compare(both, {"states.A.Timeout": 9}, 5)]
        results.append(fs.sweep(both, {"states.A.Timeout": [2, 9]}, 5))
    for result in results:
        assert re.findall("Assumes.*", str(result)) == [
            "Assumes that a Timeout applies to each attempt, not to all of them together (A and B)."
        ]


def test_a_summary_is_still_a_dataframe_and_shows_what_is_added_to_it():
    summary = STUDIES["summary"]()
    assert type(summary[["low"]]) is pd.DataFrame
    summary["mine"] = 7
    assert "mine" in repr(summary)


def test_the_slowest_is_found_in_any_replication():
    results = fs.simulate(scenario(flow(task("Pay")), {"Pay": fs.exponential(mean=1)}), 20, replications=6)
    row = results.executions.sort_values("duration").iloc[-1]
    assert row["replication"] > 0
    assert (results.slowest().replication, results.slowest().number) == (row["replication"], row["execution"])


def test_one_that_is_still_running_is_slowest_only_if_it_has_had_longer():
    def slowest(until):
        mocks = {"Pay": lambda call: [5, 100][call.execution]}
        return fs.simulate(scenario(flow(task("Pay")), mocks, arrivals=[0, 4]), until=until).slowest().number

    assert (slowest(until=8), slowest(until=10)) == (0, 1)


def test_names_stay_text_in_markdown_and_on_a_terminal():
    names = [*AWKWARD, "[bold]a|b[/bold]"]
    answer = fs.answer(scenario(steps(*map(step, names)), dict.fromkeys(names, 1)))
    page = MarkdownIt("gfm-like", {"linkify": False}).render(answer.markdown())
    assert "<script" not in page
    assert all(name in text_of(page) and name in answer.text() for name in names)


def test_details_wait_for_verbose_and_a_report_names_the_target(flows, tmp_path):
    def printed(*options):
        given = ["simulate", str(flows / "order.scenario.yaml"), "--within", "5", "--target", "99%", *options]
        return CliRunner().invoke(main, given, catch_exceptions=False).stdout

    brief = printed("--report", str(tmp_path / "a.md"))
    assert "p95" not in brief
    assert "p95 duration" in printed("--verbose")
    assert re.match(r"Target not met: .* within 5 s .*, and 99% is needed\.\n", brief)
    assert (tmp_path / "a.md").read_text("utf-8").startswith(f"### {brief.splitlines()[0]}")


def test_markdown_leaves_out_the_payloads_that_were_tried():
    given, values = TENTH_SLOW.replace(input={"key": "sk-50"}), {"input.key": ["sk-51", "sk-52"]}
    for result in fs.sweep(given, values, 9), fs.tune(given, values, target=0.5):
        assert "sk-5" in fs.answer(result).text(verbose=True)
        assert "sk-5" not in fs.answer(result).markdown()


def test_a_function_with_no_cold_start_is_named_among_the_assumptions():
    def assumed(**limits):
        return fs.answer(fs.simulate(TENTH_SLOW.replace(functions={"Pay": limits}), 5)).assumptions

    note = "Assumes that a function starts at once, since it is given no cold_start (Pay)."
    assert note in assumed(concurrency=5)
    assert note not in assumed(concurrency=5, cold_start=0)


def test_a_change_that_only_diverts_executions_through_a_catch_is_not_called_harmless():
    diverting = flow(task("Pay", Timeout=20, Catch=catch("Later"), End=True), state("Succeed", "Later"))
    assert headline(fs.compare(TENTH_SLOW.replace(flow=diverting), {TIMEOUT: 3}, 400)).startswith(
        "Pay's timeout from 20 s to 3 s is worse if an end reached through a Catch is a bad one: "
        "success then falls from 100% to 90%."
    )


def test_a_run_that_is_cut_short_says_what_its_share_is_of():
    # Arrivals each second from 0 to 9 take 4 s. Those up to second 4 have had 5 s, and the last four are unfinished.
    steady = scenario(flow(task("Pay", Timeout=20)), {"Pay": 4}, arrivals=fs.constant(1))
    told = headline(fs.simulate(steady, until=9.5, warmup=0), within=5)
    assert re.fullmatch(r"100% of 5 executions succeed within 5 s.*\. 4 executions had not finished when .*", told)
    with warnings.catch_warnings(action="error"):
        assert "no execution arrived early enough" in headline(fs.compare(steady, {TIMEOUT: 9}, until=9.5, within=50))


def test_an_overload_is_named_before_the_stall_and_before_the_slowest():
    work = fs.Activity(duration=fs.exponential(mean=1), persistence=0)
    swamped = scenario(
        flow(task("Pay", Timeout=5, Retry=retry(2))), {"Pay": work}, arrivals=fs.poisson(4), workers={"Pay": 2}
    )
    assert headline(fs.assess(swamped, 2000, target=0.9)).startswith("Target not met: the load does not settle")
    assert headline(fs.why_slow(fs.simulate(swamped, 2000))).startswith("Overload")


def test_advice_tries_no_timeout_beyond_the_seven_days_that_cloudflow_takes():
    days = scenario(flow(task("Pay", Timeout=86_400)), {"Pay": 5 * 86_400})
    assert fs.advise_timeout(days, n=100).table["timeout"].max() == 7 * 86_400
