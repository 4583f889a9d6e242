"""The examples in the README and the docs run, and their links hold."""

import inspect
import json
import re
import shutil
from pathlib import Path

import pytest

import amlfast
from amlfast.cli import main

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


MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = list(filter(examples, MANUAL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_in_order(page, transactions, tmp_path, monkeypatch):
    shutil.copy(transactions, tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_commands_of_the_reference_run(tmp_path, monkeypatch):
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    commands = [line.split()[1:] for line in text.splitlines() if line.startswith("amlfast ")]
    monkeypatch.chdir(tmp_path)
    for words in commands:
        assert main(words) == 0, words
        if words[0] == "verify":
            drawn = amlfast.load("cases.json")
            for judge, bar in (("a", 2000), ("b", 5000)):
                scores = ((row["id"], row["amount_paid"]) for row in drawn)
                lines = (
                    json.dumps({"id": id, "predicted": score > bar, "score": score}) for id, score in scores
                )
                Path(f"{judge}.jsonl").write_text("\n".join(lines))
            amlfast.evaluate(drawn, "b.jsonl").save("b.json")
    functions = {name for name in amlfast.__all__ if inspect.isfunction(getattr(amlfast, name))}
    assert all(f"| `{name}(" in text for name in functions)
    assert functions - {words[0].replace("-", "_") for words in commands} == {
        "backend",
        "load",
        "mulberry32",
        "open_answers",
        "read_reply",
    }
