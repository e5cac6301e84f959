import copy
import pickle
import uuid

import pytest
from fdl.support import Frame, machine, refusal, state

from fdlsim.common import limits
from fdlsim.common.errors import EvaluationError
from fdlsim.common.values import equal
from fdlsim.fdl.loading import loads

DATA = {"n": 3, "s": "abc", "yes": True, "xs": [1, {"k": "v"}], "o": {"b": 2, "a": 1}, "a-b": 5, "none": None}


def definition(text):
    return machine(state("Pass", "P", OutputConstructor={"x.$": text}))


def formula(text):
    return loads(definition(text)).states["P"].shape_output


def evaluate(text):
    frame = Frame(DATA, globals={"g": 9}, output={"r": 4})
    return formula(text).evaluate(frame)["x"], frame.guesses


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$Input.xs[1].k", "v"),
        ('$Input["a-b"]', 5),
        ("$Input.xs[intAdd($Input.n, -3)]", 1),
        ("$Input.none", None),
        ("[$Output.r, $Context.Current.Output.r, $Global.g, $Global]", [4, 4, 9, {"g": 9}]),
        ("[$Context.Execution.Input.origin, $Context.Execution.Name, $Context.Current.Name]", [1, "e1", "P"]),
        ("[$Context.Current.RetryCount, $Context.Current.TaskToken]", [0, "t0"]),
        ('{"a": [$Input.n], b: `x\\n`, "c": \'\\u540d\\n\'}', {"a": [3], "b": "x\\n", "c": "名\n"}),
        ("$Input.n == 3.0 && $Input.n != 4 && 3 <= $Input.n", True),
        ('$Input.s < "abd"', True),
        ("true || false && false", True),
        ("!$Input.yes == false", True),
        ("false && $Input.no.such", False),
        ("true || $Input.no.such", True),
        ("[true] == [1]", False),
        ('[1 in $Input.xs, true in $Input.xs, "a" in $Input.o, 1 in $Input.o]', [True, False, True, False]),
        ("[1 + 2 * $Input.n, 7 - 2 - 1, 7 / 2, -7 % $Input.n, -$Input.n]", [7, 4, 3.5, -1, -3]),
        ('format("{}/{}", $Input.s, 2.0)', "abc/2"),
        ('format("<{}>", $Input.n)', "<3>"),
        ("arrayUnique([1, true, 1.0, [1], [1], [true]])", [1, True, [1], [True]]),
        ('arrayContains(["Tom", 10], 10)', True),
        ('[toBase64("FnF"), fromBase64("Rm5G")]', ["Rm5G", "FnF"]),
        ('hash($Input.s, "SHA-1")', "a9993e364706816aba3e25717850c26c9cd0d89d"),
        ('hash($Input.s, "MD5")', "900150983cd24fb0d6963f7d28e17f72"),
        ("stringToJson('{\"a\": [7]}').a[0]", 7),
        ("jsonToString($Input.xs)", '[1,{"k":"v"}]'),
        ('jsonMerge($Input.o, {"a": 1, "c": 3})', {"a": 1, "b": 2, "c": 3}),
        ("[length($Input.xs), length($Input.o), length($Input.s)]", [2, 2, 3]),
        ('[split("a,b", ","), split("ab", "")]', [["a", "b"], ["a", "b"]]),
        ('[regexMatchString("b.$", $Input.s), regexMatchString(`^\\pL\\d`, $Input.s)]', [True, False]),
        ('regexMatchString("(a+)+$", "' + "a" * 5000 + '!")', False),
        ('[get($Input.o, "b"), get($Input.xs, 0), toArray()]', [2, 1, []]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_values_that_need_no_guess(text, value):
    result, guesses = evaluate(text)
    assert equal(result, value)
    assert guesses == []


@pytest.mark.parametrize(
    ("text", "value", "guess"),
    [
        ("$Input.o.z", None, "$Input.o.z is missing"),
        ("$Input.yes == 1", False, "different types"),
        ('"3" != $Input.n', True, "different types"),
        ('jsonMerge({"a": {"x": 1}}, {"a": {"y": 2}})', {"a": {"y": 2}}, "second object"),
        ('format("{}", $Input.o)', '{"a":1,"b":2}', "compact JSON"),
        ('format("{}", $Input.yes)', "true", "compact JSON"),
        ("mapKeys($Input.o)", ["a", "b"], "sorted"),
        ("mapValues($Input.o)", [1, 2], "sorted"),
        ('length("名字")', 2, "characters"),
        ("randomInt(4, 5)", 4, "upper bound"),
        ("$Context.Current.Error.Code", None, "no error"),
    ],
)
def test_values_that_rest_on_a_guess_say_so(text, value, guess):
    result, (message,) = evaluate(text)
    assert equal(result, value)
    assert guess in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("$Input.no.such", "$Input has no key 'no'"),
        ("$Input.none.x", "$Input.none is null"),
        ("$Input.s[0]", "$Input.s is a string"),
        ("$Input.xs[2]", "index 2 is outside an array of 2"),
        ("$Input.xs[-1]", "index -1 is outside"),
        ('$Input.n < "4"', "two numbers or two strings"),
        ("$Input.yes > 0", "two numbers or two strings"),
        ("$Input.n && true", "true or false is needed"),
        ('"a" in $Input.s', "array or an object"),
        ("1 / 0", "division by zero"),
        ("1e308 * 10", "not a number that JSON can hold"),
        ("intAdd(18446744073709551615, 1)", "not a number that JSON can hold"),
        ("intAdd(1.5, 1)", "argument 1 of intAdd must be an integer"),
        ('format("{} {}", 1)', "has 2 {}"),
        ('hash("a", "md6")', "hash knows"),
        ('fromBase64("/w==")', "UTF-8"),
        ('stringToJson("NaN")', "needs JSON"),
        ('regexMatchString("(?=a)", "a")', "RE2"),
    ],
)
def test_errors_name_the_state_and_the_cause(text, cause):
    with pytest.raises(EvaluationError) as raised:
        evaluate(text)
    assert raised.value.code == "Sim.ExpressionError"
    assert raised.value.cause.startswith("state 'P', OutputConstructor.x: ")
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("$input.a", "Did you mean '$Input'?"),
        ("$.a", "Write $Input in place of $"),
        ("$Item", "only in a Map's ItemConstructor"),
        ("$Context.Execution.input", "Did you mean 'Input'?"),
        ("$Input.a = 1", "Compare with =="),
        ("$Input.a and true", "Write &&"),
        ("$Input.a ? 1 : 2", "FDL has no ?:"),
        ("$Input.a[*].b", "wildcards"),
        ("$Input.my-key", "hyphen"),
        ("$Input.a > ${limit}", "variables="),
        ("lenght($Input)", "Did you mean 'length'?"),
        ("__import__('os')", "no function '__import__'"),
        ("hash('a')", "takes 2 arguments, not 1"),
        ('"\\ud800"', "not a whole character"),
        ("", "ends too soon"),
        (7, "an expression is text"),
        ("toArray(" * 11 + ")" * 11, "at most 10 deep"),
        ("[" * 20_000 + "]" * 20_000, "more than 64 deep"),
        ("1+" * 20_000 + "1", "more than 64 deep"),
        ("1" * 70_000, "longer than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_expressions_are_refused_at_load(text, advice):
    assert advice in refusal(definition(text))


def test_ten_nested_calls_and_long_chains_of_logic_are_fine():
    assert evaluate("toArray(" * 10 + ")" * 10)[0] == [[[[[[[[[[]]]]]]]]]]
    assert evaluate(" || ".join(f"$Input.n == {k}" for k in range(500, 0, -1)))[0] is True


def test_undocumented_syntax_loads_with_a_warning():
    for text in ("$Input.n + 1", "$Input.n == nil", '"\\d"'):
        assert len(loads(definition(text)).warnings) == 1
    assert loads(definition('$Input.null == "a + null"')).warnings == ()


def test_each_uuid_is_a_draw_of_its_own_that_repeats():
    first, second = evaluate("[uuid(), uuid()]")[0]
    assert first != second
    assert uuid.UUID(first).version == 4
    assert evaluate("[uuid(), uuid()]")[0] == [first, second]


@pytest.mark.parametrize(
    ("text", "constant", "inert"),
    [
        ('format("a{}", intAdd(1, 2))', True, True),
        ('{"a": [$Input, $Context.Execution.Input]}', False, True),
        *[(text, False, False) for text in ("$Input.a", "$Global", "uuid()", "1 / 0", 'length("名")')],
        ("$Context.Current.TaskToken", False, True),
    ],
)
def test_constant_and_inert_marks(text, constant, inert):
    assert (formula(text).constant, formula(text).inert) == (constant, inert)


def test_constructors_keep_their_order_and_reach_into_lists():
    written = {"a.$": "$Input.n", "text": "$Input.n", "list": [{"b.$": "$Input.s"}, 1], "z.$": "$Input.yes"}
    built = loads(machine(state("Pass", "P", InputConstructor=written))).states["P"].shape_input
    expected = {"a": 3, "text": "$Input.n", "list": [{"b": "abc"}, 1], "z": True}
    assert list(built.evaluate(Frame(incoming=DATA)).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("$Input.n + 1", "4"),
        ("$Input.n * 1.0", "3.0"),
        ("-$Input.n", "-3"),
        ("intAdd($Input.n, 2.0)", "5"),
        ("intAdd($Input.n, 9223372036854775808)", "9223372036854775811"),
        ("randomInt($Input.n, 4)", "3"),
        ("get([true, 1.0], $Input.n - 3)", "True"),
    ],
)
def test_numbers_keep_their_type_and_every_digit(text, written):
    assert repr(evaluate(text)[0]) == written


def test_the_deepest_expression_in_a_deep_constructor_is_evaluated():
    levels = limits.NESTING - 10
    written = {"x.$": "!" * (limits.EXPRESSION_DEPTH - 2) + "$Input.yes"}
    for _ in range(levels):
        written = {"x": written}
    value = loads(machine(state("Pass", "P", OutputConstructor=written))).states["P"].shape_output.evaluate(Frame(DATA))
    for _ in range(levels):
        value = value["x"]
    assert value == {"x": True}


def test_a_flow_can_be_pickled_and_its_states_copied():
    flow = loads(definition("intAdd($Input.n, 1)"))
    for each in (pickle.loads(pickle.dumps(flow)).states["P"], copy.deepcopy(flow.states["P"])):
        assert each.shape_output.evaluate(Frame(DATA)) == {"x": 4}
