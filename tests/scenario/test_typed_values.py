"""Values as people type them into a scenario."""

import pytest
from building import flow, task

import fdlsim as fs
from fdlsim.common import units
from fdlsim.scenario.writing import scenario_text


def loaded(tmp_path, text):
    (tmp_path / "flow.yaml").write_text(scenario_text(flow(task("Work")).definition))
    (tmp_path / "s.yaml").write_text(f"flow: flow.yaml\n{text}", encoding="utf-8")
    return fs.load_scenario(tmp_path / "s.yaml")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("200ms", 0.2),
        ("5s", 5),
        ("2min", 120),
        ("1.5 h", 5400),
        ("2d", 172_800),
        ("7", 7),
        ("300毫秒", 0.3),
        ("9MS", 0.009),
    ],
)
def test_a_time_may_have_a_unit(text, seconds):
    assert units.seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "ms", "5%", "5M", "2 ticks", "1,5s", "1e999s", "nan", "1h30m"])
def test_what_is_not_a_time_is_refused(text):
    with pytest.raises(ValueError, match="must be a time"):
        units.seconds(text)


def test_units_shares_and_p50_mean_the_same_as_plain_numbers(tmp_path):
    typed = """
activities:
  Work: {duration: {lognormal: {p50: 200ms, p99: 5s}}, errors: {Busy: 0.1%}, killed_after: 2min}
workers: {Work: {0: 1, 10min: 3}}
arrivals: [0s, 90s]
faults: [{outage: {target: Work, start: 1h, duration: 30s, every: 1d, error: Down, probability: 5%}}]
slo: {within: 1500ms, target: 99.9%}
"""
    plain = """
activities:
  Work: {duration: {lognormal: {median: 0.2, p99: 5}}, errors: {Busy: 0.001}, killed_after: 120}
workers: {Work: {0: 1, 600: 3}}
arrivals: [0, 90]
faults: [{outage: {target: Work, start: 3600, duration: 30, every: 86400, error: Down, probability: 0.05}}]
slo: {within: 1.5, target: 0.999}
"""
    scenario = loaded(tmp_path, typed)
    assert scenario == loaded(tmp_path, plain)
    assert scenario.vary({"activities.Work.duration.p50": "1s"}).activities["Work"].duration.median == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("activities: {Work: {duration: 5%}}", "duration: must be a time"),
        ("activities: {Work: {duration: -5s}}", "0 or more"),
        ("activities: {Work: {errors: {Busy: 5s}}}", "must be a share"),
        ("activities: {Work: {errors: {Busy: 120%}}}", "less than or equal to 1"),
        ("activities: {Work: {duration: {lognormal: {median: 1, sigma: 500ms}}}}", "sigma: must be a number"),
        ("activities: {Work: {duration: {lognormal: {median: 1, p50: 2, p99: 3}}}}", "another name for median"),
        ("arrivals: {poisson: {rate: 5s}}", "rate: must be a finite number"),
    ],
)
def test_a_unit_of_the_wrong_kind_is_refused(tmp_path, text, message):
    with pytest.raises(fs.ScenarioError, match=message):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ("activities：\n  Work: {duration: 1}", "colon"),
        ("activities:\n  Work:\n    duration：1", "colon"),
        ("activities:\n  Work:\n    duration：1\n    returns: {}", "colon"),
        ("activities: {Work: {duration：1}}", "colon"),
        ("activities: {Work: {returns: {paid：true}}}", "colon"),
        ("activities: {Work: {duration: 1，returns: {}}}", "comma"),
        ("activities: {Work: {duration: {empirical: [1，2]}}}", "comma"),
        ("good: [Work，Done]", "comma"),
        ("activities: {Work: {errors: {Busy: 5％}}}", "percent sign"),
    ],
)
def test_full_width_punctuation_is_named_with_its_line(tmp_path, text, mark):
    with pytest.raises(fs.ScenarioError, match=rf"s.yaml:\d+:\d+: .*full-width {mark}"):
        loaded(tmp_path, text)


def test_full_width_punctuation_in_text_is_kept(tmp_path):
    scenario = loaded(tmp_path, "activities: {Work: {error: Busy, cause: 错误：稍后，再试}}")
    assert scenario.activities["Work"].cause == "错误：稍后，再试"
