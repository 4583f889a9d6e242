"""The command line: help, JSON, exit codes, messages and the progress bar."""

import contextlib
import json
import os
import pydoc
import re
import subprocess
import time
from pathlib import Path

import pytest

import amlfast
from amlfast.cli import main
from amlfast.cli.commands import COMMANDS
from amlfast.options import ReadKeywords
from processes import COMMAND, output_of, python, started
from specimens import HEADER_LINE, NORMAL, PAID, TIME, amlworld, dump, payments, rewritten, with_cell

TABLE = amlworld()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder of files, and gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    files = {
        "in.csv": TABLE,
        "other.csv": payments(),
        "speck.csv": with_cell(TABLE, [3], PAID, "pass label=x"),
        "dirty.csv": with_cell(TABLE, range(1, 50), PAID, "x"),
        "dates.csv": rewritten(TABLE, [TIME], lambda _: "01/09/2022 10:00"),
    }
    for name, table in files.items():
        Path(name).write_bytes(dump(table))

    def run(line):
        try:
            code = main(line.split())
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_listed_and_has_help_with_an_example(cli, command):
    assert re.search(rf"\n +{command}\s+\w", cli("--help")[1])
    code, out, _ = cli(f"{command} --help")
    assert (code, f"example:\n  amlfast {command}" in out, "--json" in out) == (0, True, True)


def test_every_reading_option_has_a_flag(cli):
    flags = re.findall(r"--([a-z-]+)", cli("sample --help")[1])
    names = {name.replace("_", "-") for name in ReadKeywords.__annotations__}
    assert names - set(flags) == {"executor"}
    assert "scheduler" in flags


def test_help_in_python_explains_every_reading_option():
    for function in (amlfast.sample, amlfast.split, amlfast.audit):
        text = pydoc.render_doc(function)
        assert [name for name in ReadKeywords.__annotations__ if text.count(f"  {name}: ") != 1] == []


def test_a_printed_result_names_flags(cli):
    out = cli("check dirty.csv")[1]
    assert ("--max-invalid" in out, "max_invalid" in out) == (True, False)


def test_the_version_names_the_backend(cli, backend):
    engine = "Rust core" if backend == "rust" else "pure Python"
    assert cli("--version")[1].startswith(f"amlfast {amlfast.__version__} ({engine}")


def test_sample_then_verify(cli, backend):
    code, out, err = cli("sample in.csv --seed 42 --per-class 5 --negatives 7 -o s.json --blind q.jsonl")
    assert (code, err) == (0, "")
    assert "5 suspicious, 7 normal" in out
    assert amlfast.load("s.json") == amlfast.sample("in.csv", 42, 5, negatives=7)
    assert (
        json.loads(Path("q.jsonl").read_text().splitlines()[0])["id"] == amlfast.load("s.json").blind_ids[0]
    )
    assert cli("verify s.json") == (0, "s.json is verified: its source gives the same 12 rows.\n", "")
    assert cli("verify s.json --source speck.csv")[0] == 1
    assert json.loads(cli("verify s.json --json")[1]) == {"ok": True, "rows": 12}


def test_json_is_all_that_is_printed_and_warnings_go_aside(cli, backend):
    code, out, err = cli("sample speck.csv --seed 1 --per-class 5 --json")
    result = json.loads(out)
    assert (code, len(result["rows"]), result["population"]["rejected"]) == (0, 10, 1)
    assert err.splitlines() == [
        "amlfast: warning: speck.csv: skipped 1 row that failed a check.",
        'speck.csv, line 4, column "Amount Paid": "pass label=x" is not a number.',
    ]


def test_check_fails_only_past_the_limit(cli, backend):
    assert cli("check in.csv")[1].endswith("Every cell passed its check.\n")
    assert [cli(f"check {line}")[0] for line in ("speck.csv", "speck.csv --max-invalid 0")] == [0, 1]
    code, out, _ = cli("check dirty.csv --json --rejects bad.csv")
    assert (code, json.loads(out)["rejects"]) == (
        1,
        [{"reason": "number", "column": "Amount Paid", "rows": 49}],
    )
    assert len(Path("bad.csv").read_text().splitlines()) == 50


def test_a_drafted_schema_is_read_back_and_never_replaced_by_a_sample(cli):
    assert cli("schema other.csv -o schema.json")[0] == 0
    draft = Path("schema.json").read_text()
    assert cli("schema other.csv")[1] == draft
    out = cli("check other.csv --schema schema.json --until 2022-09-02 --json")[1]
    assert json.loads(out)["population"]["rows"] == 4
    assert cli("sample other.csv --seed 1 --schema schema.json -o schema.json")[0] == 4
    assert Path("schema.json").read_text() == draft


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        pytest.param("sample dirty.csv --seed 1", 1, "pass --max-invalid 0.4"),
        ("sample in.csv --seed 1 --until 2022-09-01T10:00", 1, "no suspicious rows"),
        ("sample in.csv --seed 1 --per-class 0", 2, "at least 1"),
        ("sample in.csv --seed 1 -o out.xlsx", 2, "must end in .json"),
        ("sample in.csv --seed 1 --columns amount_paid", 2, "needs --blind"),
        ("sample in.csv --seed 1 --blind q.json -o ./q.json", 2, "different files"),
        pytest.param(
            "sample other.csv --seed 1 --per-class 5 --blind q.json -o s.json",
            2,
            "with --columns.",
        ),
        ("check in.csv --schema paysim", 2, "no column for"),
        ("check in.csv --label nothing", 2, "with --label."),
        ("check absent.csv", 3, "no such file"),
        ("check dates.csv", 3, "Pass --dayfirst or --no-dayfirst."),
        ("verify in.csv", 3, "manifest is missing"),
        ("sample in.csv --seed 1 -o in.csv", 4, "is an input"),
        ("sample in.csv --seed 1 -o no/out.json", 4, "folder does not exist"),
        ("synth in.csv", 4, "pass --overwrite."),
        ("demo in.csv", 4, "Cannot make the folder"),
    ],
)
def test_a_mistake_gives_a_message_and_an_exit_code_and_writes_nothing(cli, line, code, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    found, out, err = cli(line)
    assert (found, out, err.startswith("amlfast: error: ")) == (code, "", True)
    assert message in err
    failure = json.loads(cli(f"{line} --json")[1])
    assert (failure["ok"], message in failure["message"]) == (False, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("line", ["sample in.csv", "sample in.csv --seed x", "synth a --size big", "smaple"])
def test_a_usage_mistake_points_to_the_help(cli, line):
    code, _, err = cli(line)
    assert (code, err.endswith("--help`.\n")) == (2, True)


def test_a_file_name_is_not_rewritten_as_a_flag(cli, capsys):
    assert main(["check", "sales year=2022.csv"]) == 3
    assert "sales year=2022.csv" in capsys.readouterr().err


def test_a_tab_can_be_typed(cli):
    Path("tabs.txt").write_bytes(dump(TABLE, "\t"))
    assert [cli(f"check tabs.txt --delimiter {text}")[0] for text in ("\\t", "tab", ";")] == [0, 0, 2]


def test_text_that_the_terminal_cannot_encode(cli):
    Path("in.csv").write_bytes(dump(with_cell(TABLE, [3], PAID, "fünf")))
    assert r"f\xfcnf" in output_of(
        [*COMMAND, "check", "in.csv"], env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )


@pytest.mark.parametrize("source", ["in.csv", "absent.csv"])
def test_a_closed_pipe_gives_no_traceback(cli, source):
    reader, writer = os.pipe()
    os.close(reader)
    with started([*COMMAND, "check", source, "--json"], stdout=writer, stderr=subprocess.PIPE) as child:
        os.close(writer)
        assert b"Error" not in child.stderr.read()
        assert child.wait() == 141


def test_sampling_imports_nothing_heavy(cli, backend):
    code = "import sys; from amlfast.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    modules = set(output_of(python(code, "sample", "in.csv", "--seed", "1", "-o", "s.json")).split())
    assert "amlfast.sampling.drawing" in modules
    assert not modules & {"numpy", "pandas", "polars", "tqdm", "docstring_parser"}


def check_slowly(command, stderr):
    """Feeds a command for longer than the bar waits."""
    with started(command, stdout=subprocess.PIPE, stderr=stderr) as child:
        for data in (HEADER_LINE + NORMAL * 20_000, NORMAL * 9000):
            time.sleep(0.7 * (not data.startswith(HEADER_LINE)))
            child.stdin.write(data)
        out, err = child.communicate()
    assert b"29,000 valid rows" in out
    return err


@contextlib.contextmanager
def terminal():
    """A pseudo-terminal, and a buffer that afterwards holds what it was sent."""
    termios = pytest.importorskip("termios")
    (screen, device), shown = os.openpty(), bytearray()
    termios.tcsetwinsize(device, (24, 80))
    yield device, shown
    os.close(device)
    with contextlib.suppress(OSError):
        while data := os.read(screen, 4096):
            shown += data
    os.close(screen)


@pytest.mark.parametrize(("flags", "visible"), [([], True), (["--no-progress"], False)])
def test_long_work_shows_a_bar_in_a_terminal(backend, flags, visible):
    with terminal() as (device, shown):
        check_slowly([*COMMAND, "check", "-", *flags], device)
    assert bool(re.search(rb"standard input: [\d.]+[kM]B", shown)) == bool(shown) == visible


def test_long_work_shows_a_bar_in_a_notebook():
    code = "import sys, amlfast; sys.modules['ipykernel'] = sys; print(amlfast.check('-'))"
    assert b"standard input: " in check_slowly(python(code), subprocess.PIPE)


def test_long_work_is_silent_when_piped(backend):
    assert check_slowly([*COMMAND, "check", "-"], subprocess.PIPE) == b""


def test_a_bar_that_is_asked_for_shows_the_share_done(cli):
    assert "in.csv:   0%" in cli("check in.csv --progress")[2]
