"""`patterns=` gives each laundering row its typology."""

import hashlib
import io
import json
from collections import Counter

import pytest

import amlfast
from amlfast.cli import main
from specimens import HEADER_LINE, NORMAL, SUSPICIOUS

pytestmark = pytest.mark.filterwarnings("ignore::amlfast.ShortClassWarning")

BEGIN, END = (
    b"BEGIN LAUNDERING ATTEMPT - FAN-OUT:  Max 16-degree Fan-Out\n",
    b"END LAUNDERING ATTEMPT - FAN-OUT\n",
)
OTHER = SUSPICIOUS.replace(b"00:20", b"00:21")


@pytest.fixture
def files(tmp_path):
    resaved = SUSPICIOUS.replace(b"2022/09/01 00:20,010", b"2022-09-01 00:20:00,10").replace(b".34", b".340")
    (tmp_path / "rows.csv").write_bytes(HEADER_LINE + NORMAL * 50 + OTHER * 50 + resaved)
    (tmp_path / "patterns.txt").write_bytes(
        b"\xef\xbb\xbf" + (BEGIN + SUSPICIOUS + END + b"\n").replace(b"\n", b"\r\n")
    )
    return tmp_path / "rows.csv", tmp_path / "patterns.txt"


def test_every_real_pattern_row_is_found_in_a_pandas_resave(backend, real_data):
    folder = real_data / "amlworld"
    drawn = amlfast.sample(
        folder / "HI-Small_all_positives.csv", 1, 6000, patterns=folder / "HI-Small_Patterns.txt"
    )
    expected = Counter({None: 5177, "unattributed": 5177 - 3209})
    for attempt in (folder / "HI-Small_Patterns.txt").read_text().split("BEGIN LAUNDERING ATTEMPT - ")[1:]:
        expected[attempt.splitlines()[0].split(":")[0].lower()] += attempt.count(",1\n")
    assert Counter(row["typology"] for row in drawn) == expected
    assert len(expected) == 10
    attempts = (folder / "HI-Small_Patterns.txt").read_text().split("BEGIN LAUNDERING ATTEMPT - ")[1:]
    sizes = {number: attempt.count(",1\n") for number, attempt in enumerate(attempts, 1)}
    assert Counter(row["scheme"] for row in drawn) == {None: 2 * 5177 - 3209, **sizes}

    report = amlfast.evaluate(drawn, [row["typology"] == "cycle" for row in drawn], groups="typology")
    assert (report.groups["cycle"].recall.value, report.groups["stack"].recall.value) == (1, 0)


def test_a_sample_that_misses_every_pattern_by_chance_is_no_error(backend, files):
    assert {row["typology"] for row in amlfast.sample(files[0], 1, 1, patterns=files[1])} == {
        None,
        "unattributed",
    }


def test_patterns_of_another_data_set_are_an_error(backend, files):
    with pytest.raises(amlfast.DataError, match="matches no laundering row"):
        amlfast.sample(files[0], 1, patterns=io.BytesIO(BEGIN + SUSPICIOUS.replace(b"ACH", b"Cash") + END))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "holds no patterns"),
        (HEADER_LINE + SUSPICIOUS, "line 1: .* is not an AMLworld row"),
        (BEGIN + SUSPICIOUS[:50] + b"\n" + END, "line 2: "),
        (BEGIN + SUSPICIOUS, "cut short"),
    ],
)
def test_a_broken_patterns_file_says_where(files, data, message):
    with pytest.raises(amlfast.SourceError, match=message):
        amlfast.sample(files[0], 1, patterns=io.BytesIO(data))


def test_other_data_sets_are_refused(files):
    with pytest.raises(amlfast.SchemaError, match="AMLworld"):
        amlfast.sample(io.BytesIO(b"x,label\n1,0\n2,1\n"), 1, patterns=files[1])


def test_a_sample_saved_without_schemes_loads_verifies_and_gives_cases(files, tmp_path):
    drawn = amlfast.sample(files[0], 1, history=2, patterns=files[1])
    drawn.save(saved := tmp_path / "s.jsonl")
    rows = [{key: value for key, value in row.items() if key != "scheme"} for row in drawn]
    saved.write_bytes("".join(f"{json.dumps(row)}\n" for row in rows).encode())
    manifest = json.loads((beside := tmp_path / "s.jsonl.manifest").read_bytes())
    del manifest["schemes"]
    beside.write_text(json.dumps(manifest | {"sha256": hashlib.sha256(saved.read_bytes()).hexdigest()}))
    old = amlfast.verify(saved)
    assert (list(old), old.cases()) == (rows, drawn.cases())


def test_saved_and_verified_but_never_shown_to_a_judge(files, tmp_path):
    saved, blind = tmp_path / "s.json", tmp_path / "blind.jsonl"
    assert (
        main(
            [
                *map(
                    str,
                    [
                        "sample",
                        files[0],
                        "--seed",
                        1,
                        "--negatives",
                        5,
                        "--patterns",
                        files[1],
                        "-o",
                        saved,
                        "--blind",
                        blind,
                    ],
                )
            ]
        )
        == 0
    )
    drawn = amlfast.verify(saved)
    assert [row["id"] for row in drawn if row["typology"] == "fan-out"] == [101]
    assert "typology" not in blind.read_text()
    assert "scheme" not in blind.read_text()
    assert "fan-out" not in blind.read_text()
    with pytest.raises(amlfast.OptionError, match="give the label away"):
        drawn.save(blind, blind=True, columns=["typology"])
    files[1].write_bytes(files[1].read_bytes().replace(b"FAN-OUT", b"CYCLE"))
    with pytest.raises(amlfast.VerificationError, match=r'(?s)patterns\.txt had.*differs in "typology"'):
        amlfast.verify(saved)
