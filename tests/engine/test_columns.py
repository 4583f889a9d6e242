"""Both engines hand out the same batches and the same typed columns."""

from array import array
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amlfast.engine import _native
from amlfast.engine.pure import columns as pure_columns
from amlfast.engine.pure import scan as pure
from engine.files import plans, write_rows
from engine.test_twin import KERNELS, TEXT_AND_LABEL, outcome


def batches_of(scan, plan, data, block, rows=1000, size=1 << 20, wanted=()):
    batches = []

    def take(number, records, ends, ids, verdicts, read):
        is_ascii, columns = read
        assert bytes(records).isascii() or not is_ascii
        batches.append((number, records, ends, ids, verdicts, columns))

    scan.hand_out(rows, size, take, plan, wanted)
    assert len(outcome(scan, plan, data, block)) > 2
    return [parts for _, *parts in sorted(batches)]


@given(
    plans(), st.randoms(use_true_random=True), st.integers(0, 300), st.integers(1, 200), st.integers(1, 9000)
)
def test_batches_and_their_columns(plan, random, count, rows, size):
    columns = tuple(replace(c, choices=(), max_length=None) if c.kind == "text" else c for c in plan.columns)
    plan = replace(plan, columns=columns, max_record=1 << 20)
    untrailed = write_rows(replace(plan, trailing=0), random, 3, 0)
    data = (
        write_rows(plan, random, count, 0.2)
        + random.choice([b"", b" \n", plan.delimiter.encode() + b"\r\n"])
        + untrailed
    )
    wanted = [
        (index, how) for index in range(len(plan.columns)) for how in ("number", "hash", "code", "text")
    ]
    wanted += [
        (index, "moment") for index, c in enumerate(plan.columns) if c.kind in ("date", "time", "datetime")
    ]
    ahead = random.sample(wanted, random.choice([0, 1, 1, 2, len(wanted)]))
    expected = batches_of(pure.Scan(None, 0), plan, data, 1 << 20, rows, size, ahead)
    for kernel, block in zip(KERNELS, [1 << 16, 7, 333, 50, 900], strict=False):
        scan = _native.Scan(None, 0, 2, block, kernel)
        assert batches_of(scan, plan, data, block, rows, size, ahead) == expected
    for records, _, _, verdicts, _ in expected[:4]:
        arguments = (plan, records, len(verdicts), wanted)
        assert _native.columns(*arguments) == pure_columns.columns(*arguments)


@pytest.mark.parametrize("tail", [b"", b"\nlast,1", b"last,1\r\n", b'"two\nlines",0\n', b"bad,7\n"])
@pytest.mark.parametrize(("rows", "size"), [(1, 9000), (70, 9000), (1000, 1), (1000, 500), (1000, 9000)])
def test_plain_lines_are_batched_as_any_others(tail, rows, size):
    data = b"".join(b"%s,%d\n" % (b"x" * (row % 41), row % 2) for row in range(300)) + tail
    wanted = [(0, "text"), (0, "hash"), (1, "number")]
    expected = batches_of(pure.Scan(None, 0), TEXT_AND_LABEL, data, 1 << 20, rows, size, wanted)
    for block in (700, 1 << 16):
        scan = _native.Scan(None, 0, 2, block, KERNELS[0])
        found = batches_of(scan, TEXT_AND_LABEL, data, block, rows, size, wanted)
        assert found == expected
    lent, count = found[0][0], len(found[0][3])
    assert _native.columns(TEXT_AND_LABEL, lent, count, wanted) == pure_columns.columns(
        TEXT_AND_LABEL, bytes(lent), count, wanted
    )


@given(st.lists(st.from_regex(r"-?[0-9]{1,20}(\.[0-9]{0,20})?", fullmatch=True), min_size=1))
def test_numbers_round_as_python_rounds_them(texts):
    data = "".join(f"{text},0\n" for text in texts).encode()
    (found,) = _native.columns(TEXT_AND_LABEL, data, len(texts), [(0, "number")])
    assert found == array("d", map(float, texts)).tobytes()


@given(
    st.randoms(use_true_random=True), st.integers(1, 26) | st.just(150), st.sampled_from(".,"), st.booleans()
)
def test_short_cells_that_are_nearly_numbers(random, longest, decimal, quoted):
    plan = replace(TEXT_AND_LABEL, delimiter=";", decimal=decimal, missing=("NA", "-9", "0.0"))
    letters = "0123456789" * random.choice([1, 8]) + f"{decimal * 3}.,--+e /:NAé!" + '"' * quoted
    texts = ["".join(random.choices(letters, k=random.randint(0, longest))) for _ in range(300)]
    texts = ['"' + text.replace('"', '""') + '"' if quoted else text for text in [*texts, "-9", "-9.0", "NA"]]
    data = "".join(f"{text};0\n" for text in texts).encode()
    arguments = (plan, data, len(texts), [(0, how) for how in ("number", "hash", "code")])
    assert _native.columns(*arguments) == pure_columns.columns(*arguments)


def test_a_watch_passes_over_other_rows_and_never_a_watched_one():
    special = ["0042", '"42"', " 42 ", "a long account name", "8.00E+06", "0"]
    texts = [text for n in range(3000) for text in [f"other{n}", *special * (n % 500 == 0)]]
    data = "".join(f"{text},0\n" for text in texts).encode()
    plan = replace(TEXT_AND_LABEL, watch=(0,), watched=("042", "a long account name", "000"))
    for kernel in KERNELS[:-1]:
        kept = b"".join(
            batch[0] for batch in batches_of(_native.Scan(None, 0, 2, 4096, kernel), plan, data, 4096)
        )
        assert [line[:-2] for line in kept.decode().splitlines() if "other" not in line] == special * 6
        assert kept.count(b"other") < 100


IDS = st.text('01aé,"\n#', min_size=1, max_size=12).filter(str.strip) | st.text(
    "ab", min_size=60, max_size=150
)


@given(st.lists(st.tuples(IDS, st.booleans(), st.sampled_from(["{}", " {} ", "00{}", "{}\t"])), min_size=1))
def test_a_watch_keeps_any_spelling_of_any_watched_text(rows):
    def line(text, spelling):
        cell = spelling.format(text)
        return '"{}",0\n'.format(cell.replace('"', '""')) if {*cell} & {*',"\n'} else f"{cell},0\n"

    data = "".join(line(text, spelling) for text, _, spelling in rows).encode()
    watched = {number: text for number, (text, wanted, _) in enumerate(rows, 1) if wanted}
    plan = replace(TEXT_AND_LABEL, watch=(0,), watched=tuple(watched.values()))
    for kernel in KERNELS[:-1]:
        batches = batches_of(_native.Scan(None, 0, 1, 4096, kernel), plan, data, 4096)
        assert watched.keys() <= {number for batch in batches for number in array("Q", batch[2])}
