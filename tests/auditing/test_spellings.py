"""Copies are found although one side has been saved again."""

import pytest

import amlfast


@pytest.mark.parametrize(
    ("before", "after"),
    [("5", "5.0"), ("1.50", "1.5"), ("1.5", '"1,5"'), ("010", "10"), ("NA", ""), ("true", "True")],
)
@pytest.mark.parametrize("roles", [{}, {"time": "step", "sender": "payer"}])
def test_a_respelled_column_hides_no_copy(tmp_path, before, after, roles):
    def written(name, cell, rows):
        lines = (f"{row}.25,c{row % 7},{cell},{int(row % 9 == 0)}\n" for row in rows)
        (tmp_path / name).write_text("step,payer,x,label\n" + "".join(lines))
        return tmp_path / name

    train = written("train.csv", before, range(200))
    found = amlfast.audit(train, written("test.csv", after, range(170, 260)), **roles)
    assert (found.duplicate_rows, found.differing_columns) == (30, [])


@pytest.mark.parametrize("roles", [{"key": "payer"}, {"key": "sender", "sender": "payer", "time": "step"}])
def test_a_respelled_key_hides_no_shared_group(tmp_path, roles):
    for name, ending, start in (("train.csv", "", 0), ("test.csv", ".0", 100)):
        lines = (f"{start + row},{start * 6 // 10 + row}{ending},{row % 2}\n" for row in range(100))
        (tmp_path / name).write_text("step,payer,label\n" + "".join(lines))
    found = amlfast.audit(tmp_path / "train.csv", tmp_path / "test.csv", **roles)
    assert (found.shared_groups, found.ok) == (40, False)
