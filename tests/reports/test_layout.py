"""In a real browser, nothing overflows or is clipped: on a desktop, on a phone and on A4."""

import html
import json
import re
import shutil
import subprocess

import pytest

from reports.studies import hard_reports

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# The last is A4 between the page's margins.
WIDTHS = {"desktop": 1280, "phone": 360, "print": 688}
MEASURE = """
onload = () => {
  const faults = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, found = faults[frame.title] = [];
    for (const each of page.querySelectorAll("article *")) {
      const isBlock = frame.contentWindow.getComputedStyle(each).display != "inline";
      if (each.getBoundingClientRect().right > page.documentElement.clientWidth + 1
          || (isBlock && each.scrollWidth > each.clientWidth + 1))
        found.push(each.tagName + " " + each.textContent.trim().slice(0, 40));
    }
    for (const image of page.images) {
      const holder = document.body.appendChild(document.createElement("div"));
      holder.innerHTML = new TextDecoder().decode(
        Uint8Array.from(atob(image.src.split(",")[1]), char => char.charCodeAt(0)));
      const plot = holder.firstChild.getBoundingClientRect();
      for (const text of holder.querySelectorAll("text")) {
        const box = text.getBoundingClientRect();
        if (box.left < plot.left - 1 || box.right > plot.right + 1 || box.bottom > plot.bottom + 1)
          found.push("clipped " + text.textContent);
      }
    }
  }
  document.body.textContent = JSON.stringify(faults);
};
"""


def as_printed(page):
    """With the rules for print in force, and those for a screen not."""
    return page.replace("print {", "all {").replace("@media screen and", "@media print and")


@pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium")
def test_nothing_overflows_or_is_clipped(tmp_path):
    pages = {name: report.to_html(identifiers=True) for name, report in hard_reports(tmp_path).items()}
    pages["broken"] = pages["one_judge"].replace("<h1>", '<h1 style="width: 2000px">')
    frames = [
        f'<iframe title="{name} {view}" width="{width}" '
        f'srcdoc="{html.escape(as_printed(page) if view == "print" else page)}"></iframe>'
        for name, page in pages.items()
        for view, width in WIDTHS.items()
    ]
    harness = tmp_path / "harness.html"
    harness.write_text(
        f'<!DOCTYPE html><meta charset="utf-8"><script>{MEASURE}</script>{"".join(frames)}', "utf-8"
    )
    options = (
        "--headless --no-sandbox --disable-gpu --disable-background-networking --hide-scrollbars --dump-dom"
    )
    command = [CHROMIUM, *options.split(), f"--user-data-dir={tmp_path / 'profile'}", harness.as_uri()]
    dump = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True).stdout
    faults = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dump, re.DOTALL)[1]))
    assert len(faults) == len(frames)
    assert all(faults.pop(f"broken {view}") for view in WIDTHS)
    assert {name: found[:5] for name, found in faults.items() if found} == {}
