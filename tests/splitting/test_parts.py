"""The files that a split writes: their bytes, rebalancing, the manifest and the folder."""

import codecs
import errno
import gzip
import io
import json
import os
import shutil
import zlib
from collections import Counter

import numpy as np
import pytest
from sklearn.utils.class_weight import compute_class_weight

import amlfast
from amlfast.splitting import split as splitting
from amlfast.splitting import writing
from specimens import (
    FORMAT,
    LABEL,
    PAID,
    PRESETS,
    RECEIVED,
    TIME,
    amlworld,
    dump,
    payments,
    rewritten,
    stream,
    with_cell,
)
from splitting.ledgers import KINDS, contents, frame, ledger, lines, saved

ODD = with_cell(ledger(200), range(1, 200, 3), FORMAT, ' Café, "à"\r\nla\ncarte ')


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("kind", ["time", "stratified"])
@pytest.mark.parametrize(
    ("dialect", "mark", "encoding"),
    [
        ({}, b"", None),
        ({"newline": "\r\n", "quoting": 1}, codecs.BOM_UTF8, None),
        ({"newline": "\r", "delimiter": "\t", "quoting": 1}, b"", None),
        ({"delimiter": ";"}, b"", "cp1252"),
        ({"newline": "\r\n"}, b"", "utf-16"),
    ],
)
def test_rows_keep_their_bytes(backend, out, kind, dialect, mark, encoding):
    def spelled(table):
        return mark + dump(table, **dialect).decode().encode(encoding or "utf-8")

    split = amlfast.split(stream(spelled(ODD)), out, encoding=encoding, **KINDS[kind])
    plain = amlfast.split(stream(ODD), out.with_name("plain"), **KINDS[kind])
    for part, same in zip(split.parts.values(), plain.parts.values(), strict=True):
        rows = [ODD[int(amount) + 1] for amount in frame(same).received]
        assert part.path.read_bytes() == spelled([ODD[0], *rows])
        assert amlfast.check(part).population.rows == len(rows)


def test_titles_blank_lines_and_a_missing_last_line_break(backend, source, out):
    data = b"Export of 2022\n\n" + source.read_bytes().replace(b",1\n", b",1\n\n").rstrip()
    assert contents(amlfast.split(stream(data), out)) == contents(amlfast.split(source, out.with_name("b")))


@pytest.mark.parametrize("kind", KINDS)
def test_rejected_rows_and_rows_outside_the_window_go_nowhere(backend, source, out, kind):
    table = with_cell(
        ledger(), [n for n, row in enumerate(ledger()) if row[0] > "2022/09/20"][1:3], PAID, "x"
    )
    with pytest.warns(amlfast.RejectedRowsWarning) as heard:
        split = amlfast.split(stream(table), out, since="2022-09-03", **KINDS[kind])
    kept = [row for row in table[1:] if row[PAID] != "x" and row[TIME] >= "2022/09/03"]
    assert sorted(row for part in split.parts.values() for row in lines(part)) == sorted(
        dump(kept).splitlines(keepends=True)
    )
    assert len(heard) == 1
    assert split.notes[-2:] == [
        "2 rows failed a check, and went into no part.",
        f"{598 - len(kept)} rows fell outside the window, and went into no part.",
    ]


@pytest.mark.parametrize("kind", ["time", "stratified", "account"])
def test_every_kind_of_source_gives_the_same_parts(backend, source, tmp_path, kind):
    data, table = source.read_bytes(), ledger()
    (tmp_path / "shards").mkdir()
    for start in range(1, 601, 250):
        saved(tmp_path / "shards" / f"{start}.csv", [table[0], *table[start : start + 250]])
    sources = [source, stream(data), Pipe(gzip.compress(data)), tmp_path / "shards"]
    splits = [amlfast.split(each, tmp_path / f"{n}", **KINDS[kind]) for n, each in enumerate(sources)]
    assert all(contents(each) == contents(splits[0]) for each in splits)
    piped = {"name": "the stream", "bytes": len(data), "crc32": f"{zlib.crc32(data):08x}"}
    assert splits[2].to_dict()["sources"] == [piped]
    assert len(os.listdir(splits[2].folder)) == 4


@pytest.mark.parametrize("first", range(4))
@pytest.mark.parametrize("options", [{}, {"by": "stratified", "balance_train": "oversample"}])
def test_shards_in_unlike_forms_give_the_parts_of_one_file(backend, tmp_path, first, options):
    table = rewritten(ledger(200), [FORMAT], lambda text: f'{text}; "a,b"\\c')
    forms = [
        dump,
        lambda rows: dump(
            rewritten(rows, [RECEIVED, PAID], lambda text: text.replace(".", ",")), ";", "\r\n"
        ),
        lambda rows: dump([[row[LABEL], *row[:LABEL], ""] for row in rows], "\t"),
        lambda rows: dump(rows, doublequote=False, escapechar="\\"),
    ]
    shards = [stream(forms[(first + n) % 4]([table[0], *table[1 + 50 * n : 51 + 50 * n]])) for n in range(4)]
    mixed = amlfast.split(shards, tmp_path / "mixed", **options)
    whole = amlfast.split(stream(table), tmp_path / "whole", **options)
    for name, part in whole.parts.items():
        got, wanted = (
            list(amlfast.sample(each, 1, part.positives, negatives=part.negatives, max_invalid=0))
            for each in (mixed[name], part)
        )
        assert got == wanted


def test_a_part_is_read_as_its_source_was(backend, out):
    """No day in the training rows is past the 12th, and the label has no telling name."""
    table = rewritten(amlworld()[:61], [TIME], lambda at: f"{at[8:10]}/{at[5:7]}/{at[:4]}{at[10:]}")
    train = amlfast.split(stream(table), out)["train"]
    assert {row["timestamp"][:7] for row in amlfast.sample(train, 1, 5)} == {"2022-09"}
    with pytest.raises(amlfast.AmlfastError, match="dayfirst"):
        amlfast.check(stream(train.path.read_bytes()))

    table = [["ref", "outcome"], *([n, "SAR" if n % 2 else "closed"] for n in range(50))]
    split = amlfast.split(stream(table), out, label="outcome", positive_label="SAR", overwrite=True)
    assert amlfast.check(split["test"]).population.positives == 5


def test_undeclared_numbers_keep_their_decimal_commas(backend, tmp_path, out):
    rows = "".join(f"{n % 50},5;{n % 7},250;{n % 2}\n" for n in range(400))
    (path := tmp_path / "places.csv").write_text("lat;lon;label\n" + rows)
    grid = {"by": "space", "key": ["lat", "lon"], "cell": 1}
    assert amlfast.audit(path, path, **grid).shared_groups == 350
    for options in ({}, grid):
        split = amlfast.split(path, out, overwrite=True, **options)
        assert not split.notes
        assert amlfast.profile(split["train"]).columns["lon"].all.maximum == 6.25


def test_a_report_never_replaces_the_schema(source, tmp_path, out):
    (schema := tmp_path / "schema.json").write_text(json.dumps(amlfast.sample(source, 1, 1).schema))
    calls = {amlfast.split: [out], amlfast.audit: [source], amlfast.profile: []}
    for call, more in calls.items():
        with pytest.raises(amlfast.OutputError, match="it is an input"):
            call(source, *more, schema=schema).save(schema)


@pytest.mark.parametrize("how", ["undersample", "oversample"])
@pytest.mark.parametrize("kind", ["time", "stratified", "sender"])
@pytest.mark.parametrize("rarer", ["1", "0"])
def test_only_the_training_rows_are_rebalanced(backend, tmp_path, how, kind, rarer):
    table = rewritten(ledger(), [LABEL], lambda label: str(int(label == rarer)))
    plain = amlfast.split(stream(table), tmp_path / "a", **KINDS[kind])
    split = amlfast.split(stream(table), tmp_path / "b", balance_train=how, **KINDS[kind])
    assert contents(split)[1:] == contents(plain)[1:]

    before, train, copies = plain["train"], split["train"], Counter(lines(split["train"]))
    size = (min if how == "undersample" else max)(before.positives, before.negatives)
    assert frame(train).y.value_counts().to_dict() == {0: size, 1: size}
    assert (train.positives, train.negatives, train.before_balancing.rows) == (size, size, before.rows)
    assert copies.keys() <= set(lines(before))
    for label, rows in ((b"0\n", before.negatives), (b"1\n", before.positives)):
        times = {copies[row] for row in lines(before) if row.endswith(label)}
        assert times <= {size // rows, -(-size // rows)}


def test_one_row_repeated_past_a_batch(out, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_BYTES", 1000)
    split = amlfast.split(stream(amlworld([1] + [0] * 299 + [0, 1] * 100)), out, balance_train="oversample")
    assert Counter(lines(split["train"])).most_common(1)[0][1] == split["train"].negatives == 299


def test_rebalancing_keeps_unlabelled_rows(backend, out):
    train = amlfast.split(stream(PRESETS["elliptic"]()), out, balance_train="undersample")["train"]
    assert Counter(row.split(b",")[1] for row in lines(train)) == {b"1\n": 18, b"2\n": 18, b"unknown\n": 18}


def test_a_rebalanced_part_has_no_base_rate(backend, source, out):
    split = amlfast.split(source, out, balance_train="undersample")
    packed = saved(out / "renamed.csv.gz", gzip.compress(split["train"].path.read_bytes()))
    for each in (split["train"], packed, [split["train"], split["test"]]):
        assert amlfast.sample(each, 1, 5).population.base_rate is None
    amlfast.sample(split["train"], 1, 20).save(out.with_name("s.json"))
    result = amlfast.evaluate(out.with_name("s.json"), lambda row: row["amount_paid"] > 500)
    assert (split["train"].base_rate, result.population) == (None, None)
    assert "rebalanced" in result.base_rate.source
    assert amlfast.sample(split["test"], 1, 5).population.base_rate == frame(split["test"]).y.mean()

    again = amlfast.split(split["train"], out.with_name("again"), "stratified")
    assert amlfast.check(again["test"]).population.base_rate is None
    assert "The source was itself rebalanced" in again.notes[0]


def test_a_part_with_no_positives_is_called_out(backend, out):
    table = amlworld([0, 1] * 40 + [0] * 20)
    with pytest.warns(amlfast.ShortClassWarning, match="No suspicious row is in test.csv"):
        split = amlfast.split(stream(table), out)
    assert all("No suspicious row is in test.csv" in text for text in (str(split), split.to_json()))
    with pytest.raises(amlfast.DataError, match="training rows include no suspicious row"):
        amlfast.split(stream(amlworld([0] * 80 + [1] * 20)), out.with_name("b"), balance_train="oversample")


@pytest.mark.parametrize("balance", [None, "oversample"])
def test_the_manifest(source, out, balance):
    split = amlfast.split(source, out, "stratified", seed=7, balance_train=balance)
    text = split.manifest_path.read_text()
    manifest = json.loads(text)
    assert manifest == split.to_dict()
    assert [manifest[key] for key in ("by", "seed", "balance_train")] == ["stratified", 7, balance]
    assert "exact to a row" in manifest["why"][0]
    assert (manifest["sources"][0]["path"], str(out.parent) in text) == ("../ledger.csv", False)
    for entry, data in zip(manifest["parts"], contents(split), strict=True):
        assert (entry["bytes"], entry["crc32"]) == (len(data), f"{zlib.crc32(data):08x}")
    weights = compute_class_weight("balanced", classes=np.array([0, 1]), y=frame(split["train"]).y)
    assert split.class_weights == pytest.approx(dict(enumerate(weights)))
    assert manifest["class_weights"] == pytest.approx({"0": weights[0], "1": weights[1]})


def test_a_manifest_that_is_damaged_later_or_anothers(source, out):
    split = amlfast.split(source, out)
    for change, problem in [({"format_version": 2}, "later format"), ({"parts": 3}, "is damaged")]:
        split.manifest_path.write_text(json.dumps(split.to_dict() | change))
        with pytest.raises(amlfast.SourceError, match=problem):
            amlfast.check(split["test"])
    split.manifest_path.write_text("of another tool")
    assert amlfast.check(split["test"]).population.rows == split["test"].rows


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), amlfast.OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_in_mid_write_leaves_the_earlier_split(backend, source, out, monkeypatch, failure, raised):
    earlier = amlfast.split(source, out)
    before, write = contents(earlier), writing.PartFile.write

    def failing(self, data):
        assert contents(earlier) == before
        if self.size > 5000:
            raise failure
        write(self, data)

    monkeypatch.setattr(writing.PartFile, "write", failing)
    for folder in (out, out.with_name("new")):
        with pytest.raises(raised):
            amlfast.split(source, folder, "stratified", overwrite=True)
    assert (contents(earlier), sorted(os.listdir(out.parent))) == (before, ["ledger.csv", "parts"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("later", [ledger(seed=1), ledger(900), ledger(300)], ids=["other", "more", "fewer"])
def test_a_source_that_changes_between_the_passes(source, out, monkeypatch, kind, later):
    def changing(*arguments):
        saved(source, later)
        return writing.write_parts(*arguments)

    monkeypatch.setattr(splitting, "write_parts", changing)
    with pytest.raises(amlfast.SourceError, match="changed between two passes"):
        amlfast.split(source, out, **KINDS[kind])
    assert os.listdir(out.parent) == ["ledger.csv"]


def test_overwrite_replaces_an_earlier_split_and_nothing_else(source, out):
    def refusal(path=source, folder=out, overwrite=True):
        with pytest.raises(amlfast.OutputError) as error:
            amlfast.split(path, folder, overwrite=overwrite)
        return str(error.value)

    out.mkdir()
    amlfast.split(source, out)
    assert "holds the source" in refusal(out / "train.csv")
    assert "it is a file" in refusal(folder=source)
    assert "does not exist" in refusal(folder=out / "a" / "b")
    shutil.copy(source, out / "mine.csv")
    assert '"mine.csv", which no split left' in refusal()
    (out / "mine.csv").unlink()

    amlfast.split(source, out, folds=2, overwrite=True)
    assert sorted(os.listdir(out)) == ["fold_1.csv", "fold_2.csv", "manifest.json"]
    assert sorted(os.listdir(out.parent)) == ["ledger.csv", "parts"]
    saved(out / "fold_2.csv", b"edited")
    assert "fold_2.csv: it exists" in refusal(overwrite=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "random"}, 'by must be one of "time"'),
        ({"by": "time"}, "needs a time column"),
        ({"by": "group"}, 'needs key=. The columns are "ref"'),
        ({"by": "group", "key": "payer"}, '"payer" is not a column'),
        ({"by": "group", "key": ["ref", "REF"]}, "one column twice"),
        ({"by": "group", "key": 3}, "key must be a column's name"),
        ({"key": "ref"}, 'needs by="group"'),
        ({"by": "space", "key": ["ref", "amount"]}, "A grid needs key="),
        ({"by": "space", "key": "ref", "cell": 1}, "two coordinate columns"),
        ({"by": "space", "key": ["ref", "amount"], "cell": 0}, "above 0"),
        ({"by": "group", "key": "ref", "cell": 1}, 'needs by="space"'),
        *(({"shares": shares}, "add up to 1") for shares in (0.8, "ab", (0.5, 0.4), (1, 0), (1.2, -0.2))),
        ({"folds": 1}, "at least 2"),
        ({"folds": 3, "shares": (50, 50)}, "not both"),
        ({"folds": 3, "balance_train": "oversample"}, "none may be rebalanced"),
        ({"balance_train": "smote"}, "balance_train must be"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"seed": 1.5}, "whole number"),
        ({"executor": "tcp://127.0.0.1:1"}, "leave out executor="),
    ],
)
def test_options_that_make_no_sense(out, options, message):
    with pytest.raises(amlfast.OptionError, match=message):
        amlfast.split(stream([[row[0], *row[2:]] for row in payments()]), out, **options)
    assert not os.listdir(out.parent)


def test_an_empty_window(source, out):
    with pytest.raises(amlfast.DataError, match=r"no rows to work on.*600 outside the window"):
        amlfast.split(source, out, since="2030-01-01")


def test_a_part_takes_the_trailing_separators_that_its_source_took(backend, out):
    rows = (f"{row},{row % 2}{',' if row < 20 or row > 900 else ''}\n" for row in range(1000))
    for part in amlfast.split(stream("".join(["n,label\n", *rows]).encode()), out).parts.values():
        assert amlfast.check(part).population.rows == part.rows
