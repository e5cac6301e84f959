"""Any input gives a result or one of our errors."""

import json
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

from fdl.support import Frame, machine, state, step, stepped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fdlsim.checks.findings import check
from fdlsim.common import values
from fdlsim.common.errors import DefinitionError, EvaluationError
from fdlsim.expressions.functions import BUILTINS
from fdlsim.fdl import attributes
from fdlsim.fdl.document import parse_document, read_text
from fdlsim.fdl.loading import loads
from fdlsim.simulation.starter.search import reads, starter

quick = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*/*.yaml"))
FLOWS = [parse_document(read_text(path), "case").value["flow"] for path in CASES]
KEYS = sorted({key for known in (*attributes.STATES.values(), *attributes.STEPS.values()) for key in known})
TEMPLATE_KEYS = ["Resources", "Definition", "Flows", "body", "Fn::Sub", "Fn::Replace", "Fn::Join", "Ref", "vars"]
WORDS = [*attributes.STATES, *attributes.STEPS, "$Input.a", "$.a", "$local[*].a", "$input", "${x}", "FnF.ALL", ""]

scalars = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
)
jsons = st.recursive(
    scalars | st.integers(0, 3) | st.sampled_from(WORDS) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", *KEYS, *TEMPLATE_KEYS]), inner, max_size=3)
    ),
    max_leaves=6,
)
expressions = st.recursive(
    st.sampled_from(
        ["$Input", "$Input.a", "$Input.b", "$Global", "$Context", "0", "1.5", "1e308", '"{}"', "true", "nil"]
    ),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/%<>", "==", "!=", "&&", "||", "in"]), inner),
        st.builds(str.format, st.sampled_from(["-{}", "!{}", "({}).a", "({})[0]", "[{}]", '{{"a": {}}}']), inner),
        st.builds("({})[{}]".format, inner, inner),
        st.sampled_from(sorted(BUILTINS)).flatmap(
            lambda name: st.tuples(*[inner] * (len(BUILTINS[name].takes) + BUILTINS[name].variadic)).map(
                lambda arguments: f"{name}({', '.join(arguments)})"
            )
        ),
    ),
    max_leaves=5,
)


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=14).map("".join)


def paths(value, path=()):
    yield path
    for key, part in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield from paths(part, (*path, key))


def analyse(source):
    try:
        flow = loads(source)
    except DefinitionError as error:
        assert error.problems  # noqa: PT017 (a refusal is one of two right answers)
        return None
    assert "duration" in [finding.code for finding in check(flow)]
    assert all(read.task is None or read.task in flow.states for read in reads(flow))
    start = starter(flow)
    assert isinstance(start.input, dict)
    values.encode([start.input, start.activities])
    return flow


@quick
@given(soup(*"[]{},\n\t'\"|>?#%", ": ", "- ", "&a ", "*a", "<<", "!Ref ", "!!int ", "---", "  ", "steps", "1", "\\u"))
def test_any_text(text):
    with suppress(DefinitionError):
        value = parse_document(text, "f").value
        assert values.equal(values.copy(value), value)
    analyse(text)


@quick
@given(jsons)
def test_json_is_read_as_json_reads_it(value):
    assert values.equal(parse_document(json.dumps([value]), "f").value, [value])


@quick
@given(st.sampled_from(FLOWS), jsons, st.data())
def test_any_change_to_a_flow(flow, value, data):
    flow = values.copy(flow)
    *way, last = data.draw(st.sampled_from(list(paths(flow))[1:]))
    holder = reduce(getitem, way, flow)
    holder[data.draw(st.sampled_from([last] * 60 + KEYS)) if isinstance(holder, dict) else last] = value
    analyse(flow)


@quick
@given(jsons)
def test_any_template(value):
    analyse({"Resources": {"r": {"Type": "ALIYUN::FNF::Flow", "Properties": {"Definition": value, "Name": value}}}})
    analyse({"vars": value, "resources": {"r": {"props": {"definition": value, "name": "${vars.a}"}}}})


@quick
@given(soup(*"$.[]()*!-,\"'`{}:\\", "$Input", "$.a", "==", "&&", " in ", "1", "a", "uuid"))
def test_any_expression_text(text):
    analyse(json.dumps(machine(state("Pass", "P", OutputConstructor={"x.$": text}))))
    analyse(json.dumps(stepped(step("choice", "c", choices=[{"condition": text}]), step("wait", "w", duration=text))))


@quick
@given(expressions, jsons, jsons)
def test_any_expression_gives_json_or_an_evaluation_error(text, a, b):
    flow = analyse(machine(state("Pass", "P", OutputConstructor={"x.$": text})))
    with suppress(EvaluationError):
        if flow:
            values.encode(flow.states["P"].shape_output.evaluate(Frame({"a": a, "b": b})))


@quick
@given(
    st.lists(st.sampled_from([".Retry", ".Timeout", ".Parameters", "[0]", "[1]", ".*", ".Name", ".x"]), max_size=3),
    jsons,
)
def test_any_setting(steps, value):
    flow = loads(next(each for each in FLOWS if "Retry" in str(each)))
    for start in ("flow", "flow.States", "states.*", f"states.{flow.root.start}"):
        with suppress(DefinitionError):
            varied = flow.vary({start + "".join(steps): value})
            assert loads(varied.definition) == varied
