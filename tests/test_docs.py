"""Every Python example in the README and the docs runs."""

import re
import shutil
from pathlib import Path

import pytest

import amlfast

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?P<skip>^<!-- not run -->\n+)?^```python\n(?P<code>.*?)^```", re.DOTALL | re.MULTILINE)


def examples(page):
    """The code of each block, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    blocks = (block for block in BLOCK.finditer(text) if not block["skip"])
    return ["\n" * text.count("\n", 0, block.start("code")) + block["code"] for block in blocks]


@pytest.fixture(scope="module")
def transactions(tmp_path_factory):
    return amlfast.synth(tmp_path_factory.mktemp("docs") / "transactions.csv", rows=200_000).path


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))] if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_in_order(page, transactions, tmp_path, monkeypatch):
    shutil.copy(transactions, tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), namespace)
