"""A folder as Spark or Hive writes it gives what one file with those columns gives."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from urllib.parse import quote

import pyarrow.csv
import pyarrow.parquet
import pytest

import amlfast
from specimens import dump, outcome, payments, stream

pytestmark = pytest.mark.usefixtures("backend")

NAMES = ["day", "shop", "is_fraud", "clock", "payer", "amount"]
ROWS = sorted(
    [
        f"2022-09-0{n % 4 + 1}",
        'Ash, "Elm"',
        str(int(n % 3 == 0)),
        f"{n % 24:02}:00:00",
        f"p{n % 5}",
        f"{n}.25",
    ]
    for n in range(120)
)
ROLES = {"time": ["day", "clock"], "sender": "payer", "amount": "amount"}


def hive(folder, depth, rows=ROWS):
    """`rows`, with their first `depth` columns as folders."""
    for values, group in groupby(rows, lambda row: row[:depth]):
        place = folder.joinpath(
            *(f"{name}={quote(value)}" for name, value in zip(NAMES, values, strict=False))
        )
        place.mkdir(parents=True)
        (place / "part-0.csv").write_bytes(dump([NAMES[depth:], *(row[depth:] for row in group)]))
    return folder


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"time": "day", "since": "2022-09-02", "until": "2022-09-04"},
        {**ROLES, "since": "2022-09-02 12:00", "history": 3},
    ],
)
def test_folders_are_columns_the_label_and_the_time_too(tmp_path, depth, options):
    expected = outcome(stream([NAMES, *ROWS]), **options)
    folder = hive(tmp_path / "in", depth)
    assert outcome(folder, **options) == expected
    with ThreadPoolExecutor(2) as executor:
        assert outcome(folder, executor=executor, **options) == expected
    amlfast.sample(folder, 42, 20, **options).save(tmp_path / "out.json")
    assert list(amlfast.verify(tmp_path / "out.json")) == expected[0]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_list_or_a_glob_gives_the_columns_that_the_folder_gives(tmp_path, ending):
    rows = [row for row in ROWS if row[0] == "2022-09-01"]
    folder = hive(tmp_path / "in", 3, rows)
    for file in list(folder.rglob("*.csv")) if ending == "parquet" else ():
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(file), file.with_suffix(".parquet"))
        file.unlink()
    expected, files = list(amlfast.sample(folder, 42, 5)), sorted(folder.rglob(f"*.{ending}"))
    assert {row["day"] for row in expected} == {"2022-09-01"}
    for source in (files, [file.parent for file in files], f"{folder}/day=2022-09-01/*/*/*.{ending}"):
        drawn = amlfast.sample(source, 42, 5)
        assert list(drawn) == expected
        drawn.save(tmp_path / "out.json")
        assert list(amlfast.verify(tmp_path / "out.json")) == expected


def test_a_sample_verifies_with_the_columns_that_it_had(tmp_path):
    folder = hive(tmp_path / "run=7", 1)
    for source in (folder, min(folder.rglob("*.csv"))):
        drawn = amlfast.sample(source, 42, 5)
        drawn.save(tmp_path / "out.json")
        assert "run" not in drawn[0]
        assert list(amlfast.verify(tmp_path / "out.json")) == list(drawn)


def test_the_parts_of_a_split_hold_the_folders_columns(tmp_path):
    parts = amlfast.split(hive(tmp_path / "in", 3), tmp_path / "parts", by="time", **ROLES)
    drawn = amlfast.sample([part.path for part in parts.parts.values()], 1, 40, negatives=80)
    assert sorted([str(row[name]) for name in NAMES] for row in drawn) == ROWS


def test_a_rejected_cell_is_named_by_its_own_column(tmp_path):
    folder = hive(tmp_path / "in", 3, [*ROWS, [*ROWS[-1][:5], "much"]])
    rejects = amlfast.check(folder, amount="amount").rejects
    assert (rejects.by_column, rejects[0].value) == ({"amount": 1}, "much")


def test_a_folder_whose_value_is_invalid_is_refused(tmp_path):
    folder = hive(tmp_path / "in", 3, [*ROWS, [*ROWS[-1][:2], "__HIVE_DEFAULT_PARTITION__", *ROWS[-1][3:]]])
    with pytest.raises(amlfast.SourceError, match='unlabelled_label=""'):
        amlfast.check(folder)
    assert amlfast.check(folder, unlabelled_label="").population.unlabelled == 1


def test_empty_and_header_only_parts_settle_nothing(tmp_path):
    table = payments()
    for number, data in enumerate(
        [b"", dump(table[:1]), dump(table[:60]), b"", dump([table[0], *table[60:]])]
    ):
        (tmp_path / f"part-{number}.csv").write_bytes(data)
    expected = outcome(stream(table), time="booked")
    assert outcome(tmp_path, time="booked") == expected
    with ThreadPoolExecutor(2) as executor:
        assert outcome(tmp_path, time="booked", executor=executor) == expected
    assert amlfast.schema(tmp_path) == amlfast.schema(stream(table))
