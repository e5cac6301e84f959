import json
import pickle

import pytest

from fdlsim.common import limits
from fdlsim.common.addresses import format_address, parse_address
from fdlsim.common.errors import DefinitionError, Place
from fdlsim.common.values import depth, equal
from fdlsim.fdl.document import parse_document, read_text


def value_of(text):
    return parse_document(text, "f").value


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[(word, word) for word in ("NO", "on", "12:30", "2019-05-02T15:04:05Z", "1_000", "${a.b}", "!Ref a/b")],
        *[("010", 10), ("0o10", 8), ("0x1F", 31), ("1e3", 1000.0), ("-.5", -0.5), ("True", True), ("~", None)],
        *[("'1'", "1"), ("!!str 1", "1"), ("{1: a}", {"1": "a"}), ("!Sub [a, b]", {"Fn::Sub": ["a", "b"]})],
    ],
)
def test_scalars_follow_yaml_1_2(written, value):
    assert equal(value_of(f"k: {written}"), {"k": value})


def test_json_is_read_with_tabs_and_escaped_pairs():
    value = {"a": ["😀", "\\ud83d", "\x85\u2028\x7f"], "名": 1e-7}
    assert value_of("\t" + json.dumps(value, indent="\t")) == value
    assert value_of(json.dumps(value, ensure_ascii=False)) == value


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later():
    document = parse_document("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  <<: [*a, *b]\n  x: 3", "f")
    assert document.value["c"] == {"x": 3, "y": 1, "z": 2}
    assert document.place(("c", "z")) == Place("f", 2, 17)


def test_places_fall_back_to_the_nearest_ancestor_and_survive_pickling():
    document = pickle.loads(pickle.dumps(parse_document("\ufeffa:\r\n  - 名: x\r\n", "f")))
    assert document.place(("a", 0, "名")) == Place("f", 2, 8)
    assert document.place(("a", 0, "名"), key=True) == document.place(("a", 0, "no", 3)) == Place("f", 2, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "f:2:1: the key 'a' is already on line 1"),
        ("a: ! $Input.ok", "Quote a value that starts with '!'"),
        ("a: !$Input.ok", "Quote a value that starts with '!'"),
        ("a: !!python/object:os.system x", "as a tag"),
        ("a: .nan", "not a number that JSON can hold"),
        ("a: 18446744073709551616", "not a number that JSON can hold"),
        ("a: " + "9" * 5000, "not a number that JSON can hold"),
        ("a: &x [*x]", "no finished anchor"),
        ("a: 1\n---\nb: 2", "f:3:1: a second YAML document"),
        ("a:\n\tb: 1", "f:2:1: .*Indent with plain spaces"),
        ("a: b\nc: \x00", "f:2:4: YAML does not allow"),
        ("a: \ud800", "YAML does not allow"),
        ("a: {{name}}", "a key must be text"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a:\xa01\nb: 2", "plain space"),
        ('{\n// note\n"a": 1,\n"b": 2}', "JSON has none"),
        ("<<: 1", "merges mappings"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bad_text_is_refused_with_its_cause(text, message):
    with pytest.raises(DefinitionError, match=message):
        value_of(text)


def test_nesting_is_limited_also_through_aliases():
    assert depth(value_of("[" * limits.NESTING + "]" * limits.NESTING)) == limits.NESTING
    chain = "a0: &a0 []\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}]\n" for k in range(300))
    for text in ("[" * (limits.NESTING + 1) + "]" * (limits.NESTING + 1), "[" * 200_000, "- " * 200_000, chain):
        with pytest.raises(DefinitionError, match="nested more than 250"):
            value_of(text)


@pytest.mark.parametrize(("seed", "levels"), [("x", 9), ("x" * 100_000, 4)], ids=["many", "long"])
def test_aliases_cannot_multiply_without_bound(seed, levels):
    text = f"a0: &a0 {seed}\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k},' * 10}]\n" for k in range(levels))
    with pytest.raises(DefinitionError, match="aliases expanded"):
        value_of(text)


def test_unreadable_files_name_the_cause(tmp_path):
    (tmp_path / "gbk").write_bytes("名: 1".encode("gbk"))
    (tmp_path / "big").write_bytes(b"#" * (limits.FILE_BYTES + 1))
    for name, cause in [("none", "No such file"), ("gbk", "Save it as UTF-8"), ("big", "16 MiB"), (".", "cannot read")]:
        with pytest.raises(DefinitionError, match=cause):
            read_text(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("states.Charge.Retry[0].MaxAttempts", ("states", "Charge", "Retry", 0, "MaxAttempts")),
        ('states["a.b"].Retry', ("states", "a.b", "Retry")),
        ("states.*.Timeout", ("states", "*", "Timeout")),
        ("activities.视频 理解(x).duration", ("activities", "视频 理解(x)", "duration")),
    ],
)
def test_addresses_round_trip(text, steps):
    assert parse_address(text) == steps
    assert format_address(steps) == text


@pytest.mark.parametrize("text", ["", "a..b", "a[", "a[-1]", "a.", "a[0]b", 3])
def test_a_bad_address_is_refused(text):
    with pytest.raises(ValueError, match="address"):
        parse_address(text)
