"""A sample decodes its rows only when asked, and every way of asking gives the same rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import amlfast
from amlfast.sampling import rows
from specimens import HEADER_LINE


def test_pages_and_slices_over_shards_of_two_layouts(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_PAGE", 7)
    lines = [
        f"2022/09/01 00:{n:02},1,A{n % 5},1,A{n % 7},{n},Euro,{n},Euro,ACH,{n % 2}\n".encode()
        for n in range(60)
    ]
    (tmp_path / "all.csv").write_bytes(HEADER_LINE + b"".join(lines))
    (shards := tmp_path / "shards").mkdir()
    (shards / "a.csv").write_bytes(HEADER_LINE + b"".join(lines[:25]))
    (shards / "b.csv").write_bytes((HEADER_LINE + b"".join(lines[25:])).replace(b",", b"\t"))
    expected = list(amlfast.sample(tmp_path / "all.csv", 1, 20, history=2, hops=3).table)
    with ThreadPoolExecutor(2) as pool:
        drawn = amlfast.sample(shards, 1, 20, history=2, hops=3, executor=pool)

    assert list(drawn) == [drawn[at] for at in range(-40, 0)] == expected
    assert all(row["amount_paid"] == row["id"] - 1 for row in drawn)
    for part in (slice(3, 30, 4), slice(None, None, -1), slice(1), slice(0)):
        assert list(pickle.loads(pickle.dumps(drawn[part]))) == expected[part]
        assert drawn[part].ids == [row["id"] for row in expected[part]]
        assert drawn[part].cases() == drawn.cases()[part]
