"""Shards that hold the same rows without being the same bytes."""

import pytest

import amlfast
from specimens import amlworld, dump, stream

HEADER, *ROWS = amlworld([int(index % 9 == 0) for index in range(300)])


def shard(rows):
    return dump([HEADER, *rows])


@pytest.mark.parametrize(
    "other",
    [shard(ROWS[:100]), shard(ROWS[1::3]), shard(ROWS).replace(b"\n", b"\r\n")],
    ids=["part", "split", "copy with CRLF"],
)
def test_rows_beside_their_source_are_refused_in_either_order(other):
    for shards in ([shard(ROWS), other], [other, shard(ROWS)]):
        with pytest.raises(amlfast.SourceError, match="begin with the same rows"):
            amlfast.check(list(map(stream, shards)))


def test_parts_and_a_few_repeated_rows_are_read():
    assert amlfast.check([stream(shard(ROWS[:110])), stream(shard(ROWS[100:]))]).population.rows == 310


def test_rows_of_few_values_may_be_in_every_shard():
    def rows(start):
        return dump([["kind", "is_fraud"], *([n % 40, int(n % 40 == 0)] for n in range(start, 200))])

    assert amlfast.check([stream(rows(0)), stream(rows(1))]).population.rows == 399


def test_a_folder_column_sets_equal_records_apart(tmp_path):
    for bank in "ab":
        (tmp_path / f"bank={bank}").mkdir()
        (tmp_path / f"bank={bank}" / "rows.csv").write_bytes(shard(ROWS))
    assert amlfast.check(tmp_path).population.rows == 600
