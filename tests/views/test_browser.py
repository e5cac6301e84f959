"""The report in Chromium, and sliders in JupyterLab."""

import nbformat
import pytest
from playwright.sync_api import expect
from views.browsing import CHROMIUM, chromium, jupyterlab, run_all_cells
from views.sketches import AWKWARD, awkward

import fdlsim as fs

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

CELL = """
import fdlsim as fs
flow = fs.loads({"version": "v1", "type": "flow", "steps": [
    {"type": "task", "name": "$x$", "resourceArn": "acs:fc:::services/s/functions/f", "timeoutSeconds": 5}]})
scenario = fs.Scenario(flow, activities={"$x$": fs.Activity(duration=3)})
display(fs.run(scenario))
display(fs.Scenario(flow, activities={"$x$": fs.Activity(error="$y$")}))
fs.sliders(scenario, {"states.$x$.timeoutSeconds": [2, 5]}, n=50, within=4)
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_report_opens_whole_with_no_request_and_no_script(browser, tmp_path, scheme):
    report = tmp_path / "report.html"
    fs.write_report(fs.simulate(awkward()), report, within=10)
    page, requests, complaints = browser.new_page(color_scheme=scheme, viewport={"width": 700, "height": 900}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report.as_uri())
    assert ([url for url in requests if not url.startswith("data:")], complaints) == ([report.as_uri()], [])
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
    assert page.evaluate("[document.scripts.length, document.documentElement.scrollWidth]") == [0, 700]
    assert AWKWARD[0] in page.inner_text("body")


def test_moving_a_slider_in_jupyterlab_redraws(browser, tmp_path):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel), tmp_path / "a.ipynb"
    )
    with jupyterlab(tmp_path, tmp_path) as address, browser.new_page() as page:
        page.goto(address("a.ipynb"))
        run_all_cells(page)
        on_time = page.locator(".jp-OutputArea tr", has_text="On time").first.locator("td").nth(1)
        expect(on_time).to_have_text("100%", timeout=60_000)
        picture = page.locator(".jp-RenderedImage img")
        before = picture.get_attribute("src")
        page.locator(".noUi-handle").press("ArrowLeft")
        expect(on_time).to_have_text("0%", timeout=60_000)
        expect(picture).not_to_have_attribute("src", before)
        assert page.locator(".jp-OutputArea mjx-container").count() == 0
