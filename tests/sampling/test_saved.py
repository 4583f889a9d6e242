"""Saving, loading and verifying a sample, and its manifest."""

import codecs
import gzip
import hashlib
import json
import zlib
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

import amlfast
from specimens import FORMAT, PAID, amlworld, dump, payments, stream, with_cell, zipped

pytestmark = pytest.mark.usefixtures("backend")

TABLE = amlworld()
VERSION_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/in.csv").write_bytes(dump(TABLE))
    return tmp_path / "data/in.csv"


@pytest.fixture
def saved(backend, source, tmp_path):
    amlfast.sample(source, 42, 20).save(tmp_path / "out.json")
    return tmp_path / "out.json"


def manifest_of(path):
    return json.loads(Path(f"{path}.manifest").read_bytes())


@pytest.mark.parametrize("name", ["out.json", "out.jsonl", "OUT.JSON"])
def test_load_restores_rows_schema_and_counts(tmp_path, name):
    with pytest.warns(amlfast.RejectedRowsWarning):
        drawn = amlfast.sample(stream(with_cell(TABLE, [5], PAID, "x")), 42, 20)
    drawn.save(tmp_path / name)
    loaded = amlfast.load(tmp_path / name)
    assert (list(loaded), loaded.manifest, loaded.blind_ids) == (list(drawn), drawn.manifest, drawn.blind_ids)
    assert (loaded.rejects.counts, list(loaded.rejects)) == ({("number", "Amount Paid"): 1}, [])


def test_the_same_rows_and_seed_give_the_same_bytes(saved, tmp_path):
    amlfast.sample(stream(gzip.compress(dump(TABLE, ";", "\r\n"))), 42, 20).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == saved.read_bytes()


def test_a_sample_saved_in_format_1_loads_verifies_and_is_written_alike(tmp_path):
    loaded = amlfast.verify(VERSION_1 / "sample.json")
    assert manifest_of(VERSION_1 / "sample.json")["format_version"] == 1
    assert list(loaded) == json.loads((VERSION_1 / "sample.json").read_bytes())
    amlfast.sample(VERSION_1 / "synthetic.csv", 42, 3).save(tmp_path / "sample.json")
    assert (tmp_path / "sample.json").read_bytes() == (VERSION_1 / "sample.json").read_bytes()


def test_what_the_manifest_holds(saved, source):
    manifest, data = manifest_of(saved), source.read_bytes()
    assert manifest["sources"] == [
        {"name": "in.csv", "bytes": len(data), "crc32": f"{zlib.crc32(data):08x}", "path": "data/in.csv"}
    ]
    assert manifest["sha256"] == hashlib.sha256(saved.read_bytes()).hexdigest() == amlfast.load(saved).sha256
    assert (manifest["seed"], manifest["per_class"], manifest["population"]["positives"]) == (42, 20, 30)
    assert (manifest["amlfast_version"], manifest["schema"]["name"]) == (amlfast.__version__, "amlworld")
    assert datetime.fromisoformat(manifest["created"]) <= datetime.now(UTC)


def test_the_manifest_holds_no_cell_values_or_absolute_paths(source, tmp_path):
    table = with_cell(TABLE, [5], PAID, "a secret")
    (schema := tmp_path / "schema.json").write_text(json.dumps(amlfast.schema(source)))
    source.write_bytes(dump(table))
    with pytest.warns(amlfast.RejectedRowsWarning):
        amlfast.sample(source, 42, 20, schema=schema).save(tmp_path / "out.json")
    text = (tmp_path / "out.json.manifest").read_text()
    assert [cell for row in table[1:] for cell in row if len(cell) > 5 and cell in text] == []
    assert tmp_path.name not in text
    assert '"/' not in text


@pytest.mark.parametrize("part", [slice(None), slice(7), slice(30, 3, -2), slice(None, None, -1), slice(0)])
@pytest.mark.parametrize("name", ["part.json", "part.jsonl"])
def test_a_slice_saves_and_verifies(saved, name, part):
    drawn = amlfast.load(saved)[part]
    drawn.save(saved.with_name(name))
    assert amlfast.verify(saved.with_name(name)) == drawn


def test_verify_draws_with_the_saved_options(source, tmp_path):
    source.write_bytes(dump(TABLE, "~").decode().encode("utf-16"))
    options = {"delimiter": "~", "encoding": "utf-16", "since": date(2022, 9, 5), "positive_label": 0}
    drawn = amlfast.sample(source, 2**40, 5, negatives=9, **options)
    drawn.save(tmp_path / "out.json")
    assert amlfast.verify(tmp_path / "out.json") == drawn


def test_verify_finds_shards_and_members_after_the_whole_folder_has_moved(source, tmp_path):
    source.with_name("more.zip").write_bytes(zipped({"a.csv": b"", "b.csv": dump(TABLE[:10])}))
    drawn = amlfast.sample([source.with_name("more.zip") / "b.csv", source], 1, 5)
    drawn.save(source.with_name("out.json"))
    assert amlfast.verify(source.parent.rename(tmp_path / "moved") / "out.json") == drawn


def test_verify_asks_for_a_source_that_has_moved(saved, source):
    source.unlink()
    with pytest.raises(amlfast.SourceError, match=r"in\.csv was not found.*source="):
        amlfast.verify(saved)
    assert len(amlfast.verify(saved, source=stream(gzip.compress(dump(TABLE))))) == 40


def test_verify_names_what_differs(saved, source):
    ids = amlfast.load(saved).ids
    unsampled = min(set(range(1, 121)) - set(ids))
    for table, message in [
        (with_cell(TABLE, [unsampled], FORMAT, "Gold"), "bytes with CRC-32"),
        (with_cell(TABLE, ids[:1], PAID, "1.00"), f'row {ids[0]}, differs in "amount_paid"'),
        (TABLE[:-1], "positives was 30 and is 29"),
        (TABLE[:3], "gives no sample now"),
        (payments(), "gives no sample now"),
    ]:
        source.write_bytes(dump(table))
        with pytest.raises(amlfast.VerificationError, match=message):
            amlfast.verify(saved)


def test_an_edited_sample_does_not_load(saved):
    data = saved.read_bytes()
    for edited in (data.replace(b'"normal"', b'"suspicious"', 1), data[:-9], b"", b"[1]", b"\xff"):
        saved.write_bytes(edited)
        with pytest.raises(amlfast.VerificationError, match="changed since it was saved"):
            amlfast.load(saved)


@pytest.mark.parametrize("name", ["out.json", "out.jsonl"])
def test_a_sample_loads_after_a_checkout_or_a_formatter(tmp_path, name):
    drawn = amlfast.sample(stream(payments()), 42, 20)
    drawn.save(path := tmp_path / name)
    data = path.read_bytes()
    forms = [codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"), data.rstrip(), b"\n" + data + b"\n \n"]
    for form in [*forms, json.dumps(list(drawn), indent=2, ensure_ascii=False).encode()]:
        path.write_bytes(form)
        assert amlfast.load(path) == drawn


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=99), "Upgrade amlfast"),
        (lambda manifest: manifest.pop("schema"), "is damaged"),
        (lambda manifest: manifest.update(sources=[]), "is damaged"),
        (lambda manifest: manifest["population"].update(base_rate="n/a"), "is damaged"),
        (lambda manifest: manifest["population"].update(base_rate=0.5), "is damaged"),
        (lambda manifest: manifest["population"].update(positives=31), "is damaged"),
        (lambda manifest: manifest["population"].update(rejected="0"), "is damaged"),
    ],
)
def test_a_manifest_that_cannot_be_trusted(saved, change, message):
    change(manifest := manifest_of(saved))
    Path(f"{saved}.manifest").write_text(json.dumps(manifest))
    with pytest.raises(amlfast.SourceError, match=message):
        amlfast.load(saved)


def test_a_sample_without_its_manifest(saved):
    Path(f"{saved}.manifest").unlink()
    with pytest.raises(amlfast.SourceError, match=r"out\.json\.manifest is missing"):
        amlfast.load(saved)


def test_no_output_replaces_an_input_under_any_name(saved, source, tmp_path):
    (tmp_path / "soft.json").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    with open(source, "rb") as file:
        samples = [amlfast.sample(source, 1, 5), amlfast.sample(file, 1, 5), amlfast.load(saved)[:5]]
    for path in (source, tmp_path / "soft.json", tmp_path / "hard.csv"):
        for drawn in samples:
            with pytest.raises(amlfast.OutputError, match="is an input"):
                drawn.save(path)
        with pytest.raises(amlfast.OutputError, match="is an input"):
            amlfast.check(source, rejects=path)
    with pytest.raises(amlfast.OutputError, match="is an input"):
        amlfast.load(saved).save(saved, blind=True)
    assert source.read_bytes() == dump(TABLE)


def test_a_replaced_output_keeps_its_permissions(saved, source):
    saved.chmod(0o600)
    amlfast.sample(source, 1, 5).save(saved)
    assert (len(amlfast.load(saved)), saved.stat().st_mode & 0o777) == (10, 0o600)


def test_places_that_cannot_be_written(saved, tmp_path):
    (tmp_path / "folder.json").mkdir()
    for name, message in [
        ("no/a.json", "does not exist"),
        ("folder.json", "a folder"),
        ("a.xlsx", "must end"),
    ]:
        with pytest.raises(amlfast.AmlfastError, match=message):
            amlfast.load(saved).save(tmp_path / name)
