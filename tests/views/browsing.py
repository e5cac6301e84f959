"""Chromium, and a JupyterLab of our own on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET) as browser:
        yield browser


@contextmanager
def jupyterlab(root, home):
    """Serve ``root``, with all settings under ``home``. Give a function from a notebook's path to its address."""
    token = secrets.token_hex()
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(home / name) for name in folders} | {"JUPYTER_TOKEN": token}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        *("--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    log = home / "jupyter.log"
    with log.open("w") as output, subprocess.Popen(command, cwd=root, env=environment, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while "/lab?token=" not in log.read_text():
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            (facts,) = (home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
            port = json.loads(facts.read_text())["port"]
            yield lambda path: f"http://127.0.0.1:{port}/lab/tree/{path}?reset&token={token}"
        finally:
            server.terminate()


def run_all_cells(page):
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'", timeout=120_000
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
