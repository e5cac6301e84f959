"""What editors and type checkers are told of a scenario's parts is what those parts take."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

import fdlsim as fs
from fdlsim.scenario.schema import Spec

ROOT = Path(__file__).parents[2]
PUBLIC = [getattr(module, name) for module in (fs, fs.swf, fs.testing) for name in module.__all__]
# A mixture takes its one field as any number of pairs.
SPECS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, Spec) and kind is not fs.mixture]


def default_of(field):
    if field.is_required():
        return inspect.Parameter.empty
    default = field.get_default(call_default_factory=True)
    return default.given() if isinstance(default, Spec) else default


@pytest.mark.parametrize("kind", SPECS, ids=lambda kind: kind.__name__)
def test_a_signature_has_the_names_positions_and_defaults_of_the_fields(kind):
    parameters = inspect.signature(kind).parameters
    expected = {name: default_of(field) for name, field in kind.model_fields.items()}
    expected |= dict.fromkeys([*kind.synonyms, *kind.synonyms.values()])  # either name will do, so neither is required
    assert {name: each.default for name, each in parameters.items()} == expected
    assert tuple(name for name, each in parameters.items() if each.kind is not each.KEYWORD_ONLY) == kind.positional


def test_a_signature_reads_plainly_even_after_pydantic_has_built_the_class():
    fs.RateLimit(5)
    assert str(inspect.signature(fs.RateLimit)) == (
        "(calls: int, per: float | str = 1, *, error: str = 'HTTP.429', wait: bool = False) -> None"
    )


def test_a_default_counts_as_stated_only_if_it_is_given():
    assert fs.Activity().given() == {}
    assert fs.Activity(persistence=0).given() == {"persistence": 0}


def test_an_editor_offers_the_arguments():
    script = jedi.Script("import fdlsim as fs\nfs.Workers(", project=jedi.Project(ROOT))
    assert [each.name for each in script.get_signatures()[0].params] == ["count", "queue", "overflow"]


PROGRAM = """
from datetime import datetime
from typing import assert_type

import fdlsim as fs
from fdlsim import swf
from fdlsim.swf import decisions

flow = fs.load("order.yaml")
slow = fs.mixture((0.98, fs.lognormal(p50="200ms", p99=1)), ("2%", 3), (1, {"uniform": {"low": 1, "high": 2}}))
charge = fs.Activity(duration=slow, errors={"A": "5%", "B": fs.ErrorRate(0.1), "C": {"probability": 0.1}})
fs.Scenario(
    flow,
    input=lambda rng: {"n": 1},
    activities={"Charge": charge, "Label": [{"error": "Busy"}, fs.Activity(duration=lambda call: call.attempt)]},
    workers={"a": 12, "b": {0: 12, 600: 20}, "c": fs.Workers(12, queue=0), "d": {"count": 1}},
    functions={"charge-card": {"timeout": "5s"}},
    arrivals=[fs.poisson(2), fs.constant({0: 5, 600: 20}, period="1h"), {"bursts": {"size": 50}}],
    faults=[fs.Outage("Charge", hang=True), fs.Stop(after="1min")],
    slo={"within": 10, "target": 0.99},
)
fs.Scenario(swf.Decider(lambda task: [decisions.schedule("A", heartbeatTimeout=5)]), arrivals=[datetime.now()])
assert_type(fs.Outage("Charge", start="1min", hang=True).start, float)

fs.Activity(duratoin=1)  # refused
fs.Activity(1)  # refused
fs.Activity(duration=[1, 2])  # refused
fs.Scenario("order.yaml")  # refused
fs.uniform(1)  # refused
fs.Slowdown("Charge")  # refused
decisions.schedule("A", heartbeat=5)  # refused
swf.Service().spawn(len)  # refused
"""


def test_mypy_refuses_the_mistakes_in_a_program_and_nothing_else(tmp_path):
    # Without other packages' types, which take most of the time and which these signatures do not use.
    options = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", "--strict", *options, f"--cache-dir={tmp_path}", "-c", PROGRAM]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    refused = {int(line) for line in re.findall(r"^<string>:(\d+): error", said.stdout, re.MULTILINE)}
    mistakes = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# refused")}
    assert refused == mistakes, said.stdout + said.stderr
