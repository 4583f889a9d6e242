"""The Rust core equals its twin: rows, order, counts, rejects and faults."""

import csv
import io
import itertools
import random
import zlib
from array import array
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amlfast.engine import _native
from amlfast.engine.plan import Column, Plan
from amlfast.engine.protocol import NO_MOMENT, Draw, Fault
from amlfast.engine.pure import columns as pure_columns
from amlfast.engine.pure import scan as pure
from engine.files import CELLS, columns, files, plans, write_rows

KERNELS = _native.kernels()
PATTERNS = ["%m/%d/%y %H:%M", "%Y%m%d%H%M%S", "%a %b %d %I:%M:%S.%f %p %z %Y", "%A, %d %B %Y", "%d%b%y"]
TEXT_AND_LABEL = Plan(
    *(",", (Column("text", True), Column("label", True)), 0, 1, (("0",), ("1",), ()), ()),
    *(".", False, None, (), None, None, "a,b", 1 << 20),
)


def outcome(scan, plan, data, block, path=None, at_end=True):
    chunks = (data[at : at + block] for at in range(0, len(data), block))
    rejects = []
    scan.keep_trace()
    try:
        *end, causes = scan.read(
            plan,
            chunks,
            path and (str(path), len(data)),
            (0, 1, 0),
            at_end,
            rejects.extend,
            lambda done: None,
        )
    except Fault as fault:
        return fault.kind, fault.line
    return end, scan.trace(), set(causes), scan.counts, rejects, scan.finish()


def assert_equal_everywhere(plan, data, blocks, seed=1, capacity=(3, 2), path=None):
    draw = Draw(seed, (*capacity, 0), 1 << 30)
    expected = outcome(pure.Scan(draw, 1000), plan, data, blocks[0])
    for index, block in enumerate(blocks):
        for kernel in KERNELS:
            threads = (1, 2, 7)[(index + KERNELS.index(kernel)) % 3]
            found = outcome(_native.Scan(draw, 1000, threads, block, kernel), plan, data, block, path)
            assert found == expected, (kernel, threads, block)
    return expected


@settings(max_examples=max(settings().max_examples, 600))
@given(
    files(), st.integers(1, 40), st.integers(0, 2**32 - 1), st.tuples(st.integers(1, 9), st.integers(1, 9))
)
def test_any_file(tmp_path_factory, file, block, seed, capacity):
    plan, data = file
    path = tmp_path_factory.getbasetemp() / "twin.csv"
    path.write_bytes(data)
    assert_equal_everywhere(plan, data, [block, 300, 1 << 16], seed, capacity, path)


@settings(max_examples=max(settings().max_examples, 400))
@given(st.text('01,,\n\r"" ab', max_size=40), st.integers(1, 9), st.sampled_from([12, 1 << 20]))
def test_any_mix_of_quotes_and_line_breaks(text, block, limit):
    assert_equal_everywhere(replace(TEXT_AND_LABEL, max_record=limit), text.encode(), [block, 64])


@settings(max_examples=max(settings().max_examples, 400))
@given(st.text('01,,\n\n\r""\\\\ \ta', max_size=40), st.integers(1, 9), st.sampled_from(",\t"), st.booleans())
def test_any_mix_of_escapes(text, block, delimiter, labelled):
    plan = replace(TEXT_AND_LABEL, escape="\\", delimiter=delimiter)
    if not labelled:
        plan = replace(plan, columns=(Column(),) * 2, label=None, verdict=1)
    assert_equal_everywhere(plan, f"{text}\n".replace(",", delimiter).encode(), [block, 64])


@given(st.datetimes(datetime(1969, 1, 1), datetime(2068, 1, 1)), st.sampled_from(PATTERNS))
def test_a_pattern_reads_what_strptime_reads(moment, pattern):
    text = moment.replace(tzinfo=timezone(timedelta(hours=2))).strftime(pattern)
    expected = datetime.strptime(text, pattern)
    expected = expected if expected.tzinfo else expected.replace(tzinfo=UTC)
    micros = (expected - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    plan = Plan(";", (Column("datetime", pattern=pattern),))
    for engine in (_native, pure_columns):
        assert engine.columns(plan, f"{text}\n".encode(), 1, [(0, "moment")]) == [
            array("q", [micros]).tobytes()
        ]


@given(st.text('01,,\n"" ab', max_size=40), st.integers(1, 9), st.booleans())
def test_a_range_that_ends_within_its_file_and_a_file_with_no_label(text, block, labelled):
    plan = TEXT_AND_LABEL if labelled else replace(TEXT_AND_LABEL, columns=(Column(),) * 2, label=None)
    data = f"{text}\n".encode()
    expected = outcome(pure.Scan(None, 9), plan, data, block, at_end=False)
    for kernel in KERNELS:
        assert outcome(_native.Scan(None, 9, 2, block, kernel), plan, data, block, at_end=False) == expected


@given(plans(), columns(), st.randoms(use_true_random=True))
def test_each_cell_with_each_small_slip(plan, column, random):
    """Neighbours of valid cells are where two grammars would part."""
    plan = replace(
        plan, columns=(column, Column("label", True)), label=1, time=(), since=None, until=None, trailing=0
    )
    slips = []
    for text in CELLS[column.kind] * 30:
        at = random.randint(0, len(text))
        slips.append(
            text[:at] + random.choice([*"0123569.,eE-+ :/TZ$'()", ""]) + text[at + random.randint(0, 1) :]
        )
    rows = [f'"{text}"{plan.delimiter}0\n' for text in slips if not set(text) & set('"\r\n\\')]
    result = assert_equal_everywhere(replace(plan, max_record=1000), "".join(rows).encode(), [1 << 16])
    assert sum(result[3]) == len(rows)


@given(plans(), st.randoms(use_true_random=True), st.integers(0, 400))
def test_accepted_plus_rejected_is_every_record(plan, random, count):
    plan = replace(plan, max_record=1 << 20, escape="")
    plain_text = tuple(Column() if column.kind == "text" else column for column in plan.columns)
    data = write_rows(plan, random, count, 0.1)
    *_, counts, rejects, _ = assert_equal_everywhere(replace(plan, columns=plain_text), data, [5000, 1 << 18])
    records = csv.reader(
        io.StringIO(data.decode(), newline=""), delimiter=plan.delimiter, skipinitialspace=True
    )
    assert sum(counts) == sum(any(map(str.strip, record)) for record in records)
    assert len(rejects) == counts[-1]


def test_cuts_on_every_byte_of_quoted_text_that_looks_like_rows():
    data = b'a,0\r\n"x,1\r\ny,0\nz,1\n",1\r\n5" pipe,0\r\rbad\n"""\nq,1\n",0\n' * 3
    *_, counts, rejects, _ = assert_equal_everywhere(TEXT_AND_LABEL, data, range(1, 70))
    assert counts == [9, 3, 0, 0, 3]
    assert [(row_id, line) for row_id, line, *_ in rejects] == [(4, 8), (9, 19), (14, 30)]


@given(files(), st.integers(1, 200), st.sets(st.integers(1, 30)), st.data())
def test_any_file_in_strata(file, block, excluded, choices):
    """The core asks about one row of each signature, and the twin about every row."""
    plan, data = file
    index = choices.draw(st.integers(0, len(plan.columns) - 1))
    is_moment = plan.columns[index].kind in ("date", "time", "datetime")
    reading = choices.draw(st.sampled_from(["hash", "number", *(["moment"] if is_moment else [])]))
    edge = 1.66e15 if reading == "moment" else 1.0
    plan = replace(plan, hints=((index, reading, (edge,), ()),))

    def assign(records, ends, ids, verdicts):
        wanted = [(index, "text"), (index, "moment" if reading == "moment" else "number")]
        texts, cells = pure_columns.columns(plan, records, len(verdicts), wanted)
        values = array("q" if reading == "moment" else "d", cells)
        strata = array("H")
        for text, value in zip(texts.split(b"\xff"), values, strict=False):
            if reading == "hash" or value != value:
                strata.append(zlib.crc32(text) % 7)
            else:
                strata.append(10 if value == NO_MOMENT else 8 + (value > edge) - (value < edge))
        return strata.tobytes()

    def stratified(*settings):
        draw = Draw(1, (2, 2, 1), 1 << 30, stratified=True, excluded=array("Q", sorted(excluded)).tobytes())
        scan = (_native if settings else pure).Scan(draw, 1000, *settings)
        scan.stratify(assign, False)
        return outcome(scan, plan, data, block)

    expected = stratified()
    for kernel, size in zip(_native.kernels(), itertools.cycle([1 << 16, block])):
        assert stratified(2, size, kernel) == expected


def test_rows_that_lose_their_slots_leave_no_trace():
    """So many bytes pass through the reservoirs that the core closes the gaps several times."""
    data = b"".join(b"%d%s,%d\n" % (row, b"x" * 4000, row % 2) for row in range(12_000))
    draw = Draw(3, (2500, 1000, 0), 1 << 30)
    expected = outcome(pure.Scan(draw, 0), TEXT_AND_LABEL, data, 1 << 18)
    assert len(expected[-1].verdicts) == 2000
    assert (
        outcome(_native.Scan(draw, 0, 2, 1 << 18, _native.kernels()[0]), TEXT_AND_LABEL, data, 1 << 18)
        == expected
    )


@pytest.mark.parametrize("capacity", [(1, 1), (150, 150), (5000, 40)])
@pytest.mark.parametrize("rate", [0.001, 0.5, 0.999])
def test_long_runs_of_one_class(capacity, rate):
    rng = random.Random(1)
    data = b"".join(b"row,%d\n" % (rng.random() < rate) for _ in range(60_000))
    assert (
        len(assert_equal_everywhere(TEXT_AND_LABEL, data, [9000, 1 << 18], 2**32 - 1, capacity)[-1].verdicts)
        > 1
    )


def test_records_longer_than_a_window_and_a_block():
    data = b"a,0\n" + b'"' + b"long,1\n" * 200_000 + b'",1\n' + b"b" * 50_000 + b",0\n"
    plan = replace(TEXT_AND_LABEL, max_record=8 << 20)
    assert assert_equal_everywhere(plan, data, [1 << 18])[3] == [2, 1, 0, 0, 0]
