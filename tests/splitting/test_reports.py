"""Split and audit as a user meets them: views, the command line, URLs, and an evaluation's report."""

import json
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import amlfast
from amlfast.cli import main
from processes import COMMAND, run
from specimens import stream
from splitting.ledgers import KINDS, contents, ledger, saved

HOSTILE = "<script>x</script>\x1b[2J"


def views(result):
    return [str(result), result._repr_html_(), result.to_html(), result.to_markdown()]


def large(row):
    return row["amount_paid"] > 500


@pytest.mark.parametrize("options", [*KINDS.values(), {"folds": 3}, {"balance_train": "undersample"}])
def test_every_view_of_a_split(source, out, options):
    split = amlfast.split(source, out, **options)
    for text in views(split):
        assert "Split 600 rows" in text
        assert all(f"{part.rows}" in text for part in split.parts.values())
    split.save(out.with_name("report.json"))
    assert out.with_name("report.json").read_text() == split.manifest_path.read_text()
    with pytest.raises(amlfast.OutputError, match="an input of this result"):
        split.save(split.manifest_path)


def test_every_view_of_an_audit(source, tmp_path):
    audit = amlfast.audit(source, stream(ledger()[:8]))
    assert all("Failed: duplicate rows" in text and "7 of 7 test rows" in text for text in views(audit))
    assert ledger()[1][2] in audit.to_html(identifiers=True)
    audit.save(tmp_path / "audit.json")
    assert json.loads((tmp_path / "audit.json").read_text())["duplicate_rows"] == 7


def test_users_text_stays_text(tmp_path):
    path = saved(tmp_path / "a.csv", [[HOSTILE, "y"], *([f"{HOSTILE}{n}", n % 2] for n in range(100))])
    split = amlfast.split(path, tmp_path / "parts", "group", key=HOSTILE)
    for result in (split, amlfast.audit(path, path, key=HOSTILE)):
        terminal, *pages = views(result)
        assert "<script>" in terminal
        assert not any("\x1b" in text for text in (terminal, *pages))
        assert not any("<script>" in page for page in pages)


def test_an_evaluation_reports_the_audit_and_the_split(source, out):
    split = amlfast.split(source, out)
    audit, drawn = amlfast.audit(split["train"], split["test"]), amlfast.sample(split["test"], 1, 10)
    audit.save(path := out.with_name("audit.json"))
    result = amlfast.evaluate(drawn, large, audit=audit)
    record = result.to_dict()["audit"]
    assert record == amlfast.evaluate(drawn, large, audit=path).to_dict()["audit"]
    assert (record["shared_groups"], record["covers_sample"]) == (audit.shared_groups, True)
    assert "examples" not in record
    assert result.split == amlfast.evaluate(drawn, large, split=split).split == "by time, 60/20/20"
    assert "Passed the check for duplicate rows" in result.to_markdown()


def test_a_failed_audit_leads_the_advice(source):
    result = amlfast.evaluate(amlfast.sample(source, 1, 10), large, audit=amlfast.audit(source, source))
    assert result.next_step.startswith("Mend the leak")
    assert "leakage audit failed" in " ".join(str(result).split())


def test_an_audit_of_other_rows_does_not_vouch_for_a_sample(source, out):
    split = amlfast.split(source, out)
    drawn = amlfast.sample(split["test"], 1, 10)

    def covers(sample, test, **options):
        audit = amlfast.audit(split["train"], test, **options)
        return amlfast.evaluate(sample, large, audit=audit, bootstrap=200).audit.covers_sample

    assert covers(drawn[:15], drawn)
    assert not covers(drawn, drawn[:15])
    assert not covers(drawn, amlfast.sample(split["test"], 2, 10))
    assert not covers(drawn, split["validation"])
    assert not covers(drawn, split["test"], until="2022-09-24")


def test_what_is_no_audit_is_refused(source, out):
    drawn = amlfast.sample(source, 1, 10)
    damaged = saved(out.with_name("audit.json"), b'{"report": "audit"}')
    for given in (True, amlfast.split(source, out).manifest_path, damaged):
        with pytest.raises(amlfast.AmlfastError, match="audit"):
            amlfast.evaluate(drawn, large, audit=given)


@pytest.fixture
def cli(source, monkeypatch, capsys):
    monkeypatch.chdir(source.parent)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--shares 70 30 --balance-train oversample", {"shares": (0.7, 0.3), "balance_train": "oversample"}),
        ("--by stratified --folds 3 --seed 4", {"by": "stratified", "folds": 3, "seed": 4}),
        ("--by group --key from_bank from_account --tolerance 0.2", KINDS["sender"]),
        ("--by space --key amount_paid --key amount_received --cell 50", KINDS["space"]),
    ],
)
def test_the_split_command_equals_the_function(cli, flags, options):
    code, out, _ = cli(f"split ledger.csv a {flags} --json -o a.html")
    written = [Path("a", part["file"]).read_bytes() for part in json.loads(out)["parts"]]
    assert (code, written) == (0, contents(amlfast.split("ledger.csv", "b", **options)))
    assert "Split 600 rows" in Path("a.html").read_text()


def test_exit_codes(cli):
    assert cli("split ledger.csv parts")[0] == 0
    Path("parts/test.csv").write_text("edited")
    code, _, errors = cli("split ledger.csv parts")
    assert (code, "pass --overwrite" in errors) == (4, True)
    assert cli("split ledger.csv parts --overwrite --by stratified")[0] == 0
    assert cli("split ledger.csv other --by group --key from_bank")[0] == 1
    assert cli("split ledger.csv other -o report.txt")[0] == 2
    assert cli("split absent.csv other")[0] == 3
    assert not os.path.exists("other")

    assert cli("audit parts/train.csv parts/validation.csv parts/test.csv")[0] == 0
    assert cli("audit parts/train.csv parts/test.csv --by time")[0] == 1
    code, out, _ = cli("audit ledger.csv parts/test.csv --json -o audit.json --identifiers")
    assert (code, json.loads(out)["duplicate_rows"], Path("audit.json").read_text()) == (1, 120, out)

    drawn = amlfast.sample("parts/test.csv", 1, 10)
    drawn.save("s.json")
    assert [cli(f"audit {train} s.json")[0] for train in ("parts/train.csv", "ledger.csv")] == [0, 1]
    Path("said.json").write_text(json.dumps([{"id": row["id"], "predicted": large(row)} for row in drawn]))
    assert json.loads(cli("evaluate s.json said.json --audit audit.json --json")[1])["audit"]["ok"] is False


def test_standard_input(source, out):
    done = run([*COMMAND, "split", "-", out], input=source.read_text())
    assert (done.returncode, done.stderr) == (0, "")
    done = run([*COMMAND, "audit", "-", out / "test.csv", "--json"], input=source.read_text())
    assert json.loads(done.stdout)["duplicate_rows"] == amlfast.check(out / "test.csv").population.rows


class Guarded(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_head(self):
        return super().send_head() if self.headers["X-Token"] == "made-up" else self.send_error(403)


# aiohttp leaves its sessions to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_url_is_read_with_its_storage_options(cli, source, out):
    options = {"headers": {"X-Token": "made-up"}}
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=source.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/ledger.csv"
        try:
            with pytest.raises(amlfast.SourceError):
                amlfast.split(url, out)
            split = amlfast.split(url, out, storage_options=options)
            flag = f"--storage-options {json.dumps(options, separators=',:')}"
            code, audit, _ = cli(f"audit {url} {url} --json {flag}")
        finally:
            server.shutdown()
    assert contents(split) == contents(amlfast.split(source, out.with_name("local")))
    assert (code, json.loads(audit)["duplicate_rows"]) == (1, 600)
    assert not any(secret in split.to_json() + audit for secret in ("made-up", "127.0.0.1"))
