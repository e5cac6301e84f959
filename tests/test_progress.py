"""What long work shows while it runs, and when it is interrupted."""

import io
import signal
import subprocess
import sys

import nbformat
import pytest
from building import flow, task
from nbclient import NotebookClient

import fdlsim as fs
from fdlsim.simulation import progress

QUICK = fs.Scenario(flow(task("A")), activities={"A": fs.Activity(duration=1)})


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "INTERVAL", 0)
    monkeypatch.setenv("TERM", "xterm")


def test_a_terminal_gets_a_bar_that_is_erased_afterwards(at_once, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    fs.simulate(QUICK, 1000)
    assert "1,000 of 1,000 executions" in sys.stderr.getvalue()
    assert sys.stderr.getvalue().endswith("\x1b[2K")  # which erases the line


def test_a_terminal_gets_no_bar_that_is_not_wanted(at_once, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    fs.simulate(QUICK, 1000, progress=False)
    assert sys.stderr.getvalue() == ""


def test_a_log_gets_no_bar_even_where_colour_is_forced(at_once, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    fs.simulate(QUICK, 1000)
    assert capsys.readouterr() == ("", "")


def test_a_notebook_shows_a_native_bar_saves_none_and_tells_of_an_interrupt_in_one_line():
    work = (
        "from fdlsim.simulation import progress\n"
        "progress.DELAY = 0\n"
        "with progress.progress_bar(4000, True) as advance:\n"
        "    advance(1000)\n"
        "    raise KeyboardInterrupt"
    )
    updates = []

    class Watching(NotebookClient):
        def process_message(self, message, *rest):
            updates.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, *rest)

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(work)])
    bar, error = Watching(notebook, allow_errors=True).execute().cells[0].outputs
    assert any('<progress value="1000" max="4000"' in each for each in updates)
    assert not any(bar.data.values())
    assert (error.ename, len(error.traceback)) == ("KeyboardInterrupt", 1)


def run_script(folder, text):
    (folder / "script.py").write_text(text, "utf-8")
    return subprocess.run([sys.executable, folder / "script.py"], capture_output=True, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="ends by a POSIX signal")
def test_an_interrupted_script_says_in_one_line_where_its_own_code_was(tmp_path):
    script = """import fdlsim as fs
def hangs(call):
    raise KeyboardInterrupt
flow = fs.loads({"version": "v1", "type": "flow", "steps": [{"type": "task", "name": "A", "resourceArn": "acs:fc:::services/s/functions/f"}]})
fs.simulate(fs.Scenario(flow, activities={"A": fs.Activity(duration=hangs)}), 10)
"""  # noqa: E501
    done = run_script(tmp_path, script)
    (line,) = done.stderr.strip().splitlines()
    assert line.endswith("script.py:3.")
    assert done.returncode == -signal.SIGINT  # so that a shell's loop stops too


def test_an_interrupt_can_be_caught_and_other_errors_keep_their_traceback(monkeypatch, capsys):
    monkeypatch.setattr(sys, "excepthook", sys.__excepthook__)
    with pytest.raises(KeyboardInterrupt), progress.progress_bar(None, False):
        raise KeyboardInterrupt
    with pytest.raises(KeyError) as other:
        {}["key"]
    sys.excepthook(other.type, other.value, other.tb)
    assert "Traceback" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupt_reaches_the_parent_and_not_its_workers(tmp_path):
    script = """import joblib, signal
from fdlsim.common.interrupts import sheltering_workers
def is_sheltered():
    return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])
with sheltering_workers():
    answers = joblib.Parallel(2, return_as="generator")(joblib.delayed(is_sheltered)() for _ in range(2))
print(list(answers), is_sheltered())
"""
    assert run_script(tmp_path, script).stdout == "[True, True] False\n"
