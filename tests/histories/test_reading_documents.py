"""A JSON file is read a part at a time, and where the parts end changes nothing."""

import io
import json

import pytest

import fdlsim as fs
from fdlsim.histories.readers import documents

CHUNKS = [1, 2, 3, 7, 1000]


def read(text, chunk, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", chunk)
    return list(documents.documents(text[:chunk], io.StringIO(text[chunk:]), "f"))


@pytest.mark.parametrize("chunk", CHUNKS)
def test_values_and_the_elements_of_arrays_come_with_their_lines(chunk, monkeypatch):
    text = '{"a": "步],"}\n\n12345 [ ]\n[\n  {"b": [1,\n 2]} ,\n  true\n]\n'
    found = [({"a": "步],"}, 1, 0), (12345, 3, 0), ({"b": [1, 2]}, 5, 2), (True, 7, 2)]
    assert read(text, chunk, monkeypatch) == found


@pytest.mark.parametrize("chunk", CHUNKS)
@pytest.mark.parametrize("text", ['[{"a": 1},\n {"a": 2} {"a": 3}]', '[{"a": 1},\n\n {"a": x}]', "[{},\n {}", "[{},"])
def test_a_fault_is_placed_where_the_json_module_places_it(text, chunk, monkeypatch):
    with pytest.raises(json.JSONDecodeError) as whole:
        json.loads(text)
    with pytest.raises(fs.HistoryError, match=f"f:{whole.value.lineno}:{whole.value.colno}: this is not JSON") as error:
        read(text, chunk, monkeypatch)
    assert ("ends too soon" in str(error.value)) == (not text.endswith("]"))


def test_a_byte_that_is_not_text_is_refused_wherever_it_is(tmp_path):
    (tmp_path / "late.jsonl").write_bytes(b'{"state": "A", "duration": 1}\n' * 10_000 + b'{"state": "\xb2\xbd"}')
    with pytest.raises(fs.HistoryError, match="not UTF-8 text"):
        fs.read_history(tmp_path / "late.jsonl")
