"""Formats, encodings, and files that were damaged on their way."""

import gzip
import json
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from histories.support import FILES, lengths, retried, rows, said

import fdlsim as fs
from fdlsim.cli import main

HEADER = ["execution", "state", "started", "ended", "status"]
MIDNIGHT = datetime(2024, 3, 4)
ATTEMPTS = [
    [7, "扣款", MIDNIGHT, MIDNIGHT + timedelta(seconds=0.25), "failed"],
    [7, "扣款", MIDNIGHT + timedelta(seconds=2), MIDNIGHT + timedelta(seconds=3.5), "ok"],
]
RECORDS = [dict(zip(HEADER, map(str, row), strict=True)) for row in ATTEMPTS]


def assert_is_the_sample(history):
    assert history.names.tolist() == ["7"]
    assert rows(history.attempts, "state", "attempt", "started", "ended", "outcome") == [
        ("扣款", 1, 0, 0.25, "Failed"),
        ("扣款", 2, 2, 3.5, "Succeeded"),
    ]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, grid in sheets.items():
        sheet = book.create_sheet(name)
        for row in grid:
            sheet.append(row)
    book.save(path)
    return path


WRITERS = {
    "t.csv": lambda path: pd.DataFrame(RECORDS).to_csv(path, index=False),
    "t.parquet": lambda path: pd.DataFrame(RECORDS).to_parquet(path),
    "t.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, RECORDS))),
    "t.json": lambda path: path.write_text(json.dumps(RECORDS, indent=1)),
    "t.xlsx": lambda path: workbook(path, log=[HEADER, *ATTEMPTS]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_attempts_in_each_format_and_gzipped_in_a_folder(tmp_path, name):
    WRITERS[name](file := tmp_path / name)
    assert_is_the_sample(fs.read_history(file))
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()
    assert_is_the_sample(fs.read_history(tmp_path))


def test_attempts_that_were_already_parsed():
    assert_is_the_sample(fs.read_history([record | {"Type": "Task"} for record in RECORDS]))


def test_gzipped_pages_are_joined_and_named_as_others_are(tmp_path):
    for name, events in {"a-1": retried()[:5], "a-2": retried()[5:]}.items():
        (tmp_path / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps({"Events": events}).encode()))
    history = fs.read_history(tmp_path)
    assert (history.names.tolist(), history.execution(0).duration) == (["a-1"], 6.26)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.csv.gz", gzip.compress(b"state,duration\nWork,1\n")[:-9], "not a whole gzip file"),
        ("t.xlsx", b"state,duration\nWork,1\n", "not a workbook"),
        ("t.tar.gz", b"", "Unpack it"),
        ("t.jsonl", b'{"state": "A", "duration": 1}\n\n{"state": "A", "duration": "x"}', "t.jsonl:3: duration is 'x'"),
        ("t.jsonl", b'{"state": "A", "duration": 1}\n7', "t.jsonl:2: expected an object"),
    ],
    ids=["gzip", "workbook", "archive", "value", "record"],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(fs.HistoryError, match=words):
        fs.read_history(tmp_path / name)


def test_a_workbook_with_a_title_and_several_sheets(tmp_path):
    first = [["March"], [], [None, *HEADER], [None, *ATTEMPTS[0]]]
    counts = [["state", "error", "count"], ["扣款", "Busy", 1]]
    workbook(tmp_path / "t.xlsx", counts=counts, first=first, second=[HEADER, ATTEMPTS[1]])
    (tmp_path / "~$t.xlsx").write_bytes(b"locked")
    history = fs.read_history(tmp_path)
    assert_is_the_sample(history)
    assert said(history.notes, "t.xlsx[counts]")


def test_a_bad_cell_of_a_workbook_is_refused_with_its_sheet_and_row(tmp_path):
    with pytest.raises(fs.HistoryError, match=r"t.xlsx\[log\]:4: duration is 'soon'"):
        fs.read_history(workbook(tmp_path / "t.xlsx", log=[[], [], ["state", "duration"], ["Work", "soon"]]))


def test_a_sheet_of_averages_is_not_taken_for_attempts(tmp_path):
    file = workbook(tmp_path / "t.xlsx", log=[HEADER, *ATTEMPTS], means=[["state", "duration"], ["扣款", 0.875]])
    with pytest.raises(fs.HistoryError, match="both look like attempts"):
        fs.read_history(file)


def test_rows_copied_to_another_sheet_count_once(tmp_path):
    header, failure = ["execution", "state", "duration", "status"], ["a", "Work", timedelta(seconds=90), "failed"]
    file = workbook(tmp_path / "t.xlsx", log=[header, failure, failure], failures=[header, failure, failure])
    assert lengths(fs.read_history(file)) == [90, 90]


def test_another_encoding_is_named_and_never_guessed():
    with pytest.raises(fs.HistoryError, match="not UTF-8 text.*`encoding=`, such as gb18030"):
        fs.read_history(FILES / "gbk.csv")
    history = fs.read_history(FILES / "gbk.csv", encoding="gb18030")
    assert history.attempts["outcome"].tolist() == ["Succeeded"] * 60
    with pytest.raises(fs.HistoryError, match="no text encoding 'chinese-excel'"):
        fs.read_history(FILES / "gbk.csv", encoding="chinese-excel")
    with pytest.raises(fs.HistoryError, match="marked as UTF-8"):
        fs.read_history(FILES / "chinese-headings.csv", encoding="latin-1")


def test_the_command_line_takes_an_encoding(tmp_path):
    files = [str(FILES / "charge.yaml"), str(FILES / "gbk.csv"), "-o", str(tmp_path / "fitted.yaml")]
    assert "history of 60 executions" in CliRunner().invoke(main, ["fit", *files, "--encoding", "gb18030"]).output


def test_an_open_quote_is_refused_with_its_line():
    with pytest.raises(fs.HistoryError, match="open-quote.csv:42: a quote in this row is not closed"):
        fs.read_history(FILES / "open-quote.csv")


@pytest.mark.parametrize("later", ['"again', 'a disk of 5"'])
def test_a_later_quote_does_not_hide_an_open_one(tmp_path, later):
    (tmp_path / "t.csv").write_text(f'state,duration,cause\nA,1,\nA,2,"cut\nA,3,\nA,4,{later}\nA,5,\n')
    with pytest.raises(fs.HistoryError, match="t.csv:3: a quote"):
        fs.read_history(tmp_path / "t.csv")


def test_a_quoted_cell_may_have_several_lines(tmp_path):
    (tmp_path / "t.csv").write_text('state,duration,cause\nA,1,"Traceback:\n  File ""a.py"", line 1"\nA,2,\n')
    assert lengths(fs.read_history(tmp_path / "t.csv")) == [1, 2]


def test_zero_and_false_are_no_error():
    written = pd.read_csv(FILES / "error-code-zero.csv", dtype=str)["errorCode"]
    attempts = fs.read_history(FILES / "error-code-zero.csv").attempts
    assert attempts["outcome"].tolist() == ["Failed" if code == "500" else "Succeeded" for code in written]
    codes = pd.DataFrame({"state": "Work", "duration": 1, "error": [0, 0.0, False, "FALSE", "0.0", "10"]})
    assert rows(fs.read_history(codes).attempts, "error") == [(None,)] * 5 + [("10",)]


def test_ids_in_scientific_notation_are_refused():
    with pytest.raises(fs.HistoryError, match=r"rounded-ids.csv:2: execution_id is '1.23457E\+17', but a spreadsheet"):
        fs.read_history(FILES / "rounded-ids.csv")


@pytest.mark.parametrize("name", [1.2345678901234568e17, "1,23457E+17", "123456789012345000"])
def test_ids_that_were_rounded_in_other_ways_are_refused(name):
    with pytest.raises(fs.HistoryError, match="rounded its digits away"):
        fs.read_history(pd.DataFrame({"execution": [name], "state": "Work", "duration": 1}))


@pytest.mark.parametrize("name", [123456789012345678, "1709546403187000000", "1e17", "1234567890123450"])
def test_long_ids_that_are_whole_are_kept(name):
    history = fs.read_history(pd.DataFrame({"execution": [name], "state": "Work", "duration": 1}))
    assert history.names.tolist() == [str(name)]


def test_a_named_column_must_be_there():
    with pytest.raises(fs.HistoryError, match="names 'reslut', which no table has"):
        fs.read_history([{"state": "Work", "duration": 1, "result": "failed"}], columns={"outcome": "reslut"})
