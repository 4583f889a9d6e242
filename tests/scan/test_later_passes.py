"""A later pass skips the checks that a clean first pass made, and hands out the same rows."""

import pickle

import pytest

import amlfast
from amlfast.errors import SourceError
from amlfast.options import ReadOptions
from amlfast.scan.dataset import Dataset
from amlfast.scan.reducer import ForEach


@pytest.fixture
def path(tmp_path):
    amlfast.synth(path := tmp_path / "transactions.csv", 300, base_rate=0.1)
    return path


def rows_of(dataset):
    """Each batch is pickled, as one that leaves an executor's worker is."""
    batches = []
    dataset.run(ForEach(pickle.dumps, lambda data: batches.append(pickle.loads(data))))
    return [record for batch in batches for record in batch.records(range(len(batch)))]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("has_invalid_row", [False, True])
def test_same_rows(backend, path, has_invalid_row):
    header, *lines = path.read_text().splitlines()
    if has_invalid_row:
        lines[200] = "never" + lines[200]
    path.write_text("\n".join([header, *lines[:99], header, "", "," * 10, *lines[99:], "(300 rows)", ""]))
    with Dataset.open(path, ReadOptions(max_invalid=0.5)) as dataset:
        first = rows_of(dataset)
        assert [record.decode() for *_, record in first] == [line for line in lines if "never" not in line]
        assert rows_of(dataset) == first


def test_a_cell_that_turns_invalid_is_noticed(backend, path):
    with Dataset.open(path, ReadOptions()) as dataset:
        rows_of(dataset)
        path.write_bytes(path.read_bytes().replace(b"\n2022", b"\nXXXX", 1))
        with pytest.raises(SourceError, match="changed between two passes"):
            rows_of(dataset)
