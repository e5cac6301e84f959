"""One page that needs nothing else: no script, no network, and none of a flow's Parameters or payloads."""

import os
from importlib.metadata import version
from pathlib import Path

from fdlsim.common.saving import write_whole
from fdlsim.results.results import Good
from fdlsim.views.pages.contents import Page, page_of
from fdlsim.views.rendering.html import Html, blocks, sentence, tag
from fdlsim.views.rendering.parts import public

_HEAD = Html("""\
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52em; margin: 1.5em auto; padding: 0 0.9em; }
header, footer { font-size: 14px; opacity: 0.75; overflow-wrap: anywhere; }
h1 { font-size: clamp(1.15em, 4.5vw, 1.5em); line-height: 1.3; margin: 0.3em 0 0.7em; overflow-wrap: anywhere; }
h2 { font-size: 1.1em; margin: 1.6em 0 0.4em; border-bottom: 1px solid #8886; overflow-wrap: anywhere; }
ul { padding-left: 1.2em; }
table { border-collapse: collapse; font-size: 14px; line-height: 1.35; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3em 0.7em; border-bottom: 1px solid #8884; vertical-align: top; }
th { vertical-align: bottom; }
tr > :first-child { padding-left: 0; }
pre { font-size: 13px; }
summary { font-weight: 600; }
img { display: block; margin: 1em 0; background: white; border-radius: 6px; break-inside: avoid; }
footer { margin-top: 3em; }
@media (max-width: 480px) {
  table { font-size: 13px; }
  th, td { padding: 0.3em 0.35em; }
  .wide thead, .wide td:empty { display: none; }
  .wide, .wide tbody { display: block; }
  .wide tr { display: flex; flex-wrap: wrap; gap: 0.1em 1.2em; padding: 0.5em 0; border-bottom: 1px solid #8884; }
  .wide td { padding: 0; border: 0; overflow-wrap: anywhere; }
  .wide td:not([data-title=""])::before { content: attr(data-title) ": "; opacity: 0.7; }
}
</style>
""")


def write_report(
    subject: object, path: str | os.PathLike[str], *, within: float | None = None, good: Good = None
) -> None:
    """Write one page about a result, to send to someone. It leaves out payloads and a flow's Parameters.

    Args:
        subject: Results, an Execution, a Scenario, a Flow, or what a study such as ``assess`` or ``compare`` returned.
        path: The file to write. It is Markdown, without the pictures, if its name ends in ``.md``, and otherwise HTML.
        within: For Results only: the seconds in which an execution counts as on time.
        good: For Results only: the end states that count as success.

    Raises:
        FdlsimError: If there is no report of that kind of object.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> fs.write_report(fs.assess(orders, within=5, target=0.99), "verdict.md")
        >>> print(open("verdict.md").readline())
        ### Target not met: ...
    """
    options = {name: value for name, value in {"within": within, "good": good}.items() if value is not None}
    write_page(page_of(subject, **options), path)


def write_page(page: Page, path: str | os.PathLike[str]) -> None:
    is_markdown = Path(path).suffix.lower() == ".md"
    write_whole(path, (page.answer.markdown() if is_markdown else _as_html(page)).encode())


def _as_html(page: Page) -> str:
    title, answer = page
    footer = tag("footer", f"Written by fdlsim {version('fdlsim')}.")
    body = tag("header", title), tag("h1", sentence(answer.headline)), blocks(public(answer.parts), "h2"), footer
    return f"<!doctype html>\n{tag('html', tag('head', _HEAD, tag('title', title)), tag('body', *body), lang='en')}\n"
