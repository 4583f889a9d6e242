"""URLs as sources, against an S3 server."""

import gzip
import io
import re
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

import amlfast
from amlfast.sources import remote
from amlfast.sources.shards import find_shards
from sharded import cut_into, drawn
from specimens import HEADER_LINE, NORMAL, SUSPICIOUS, zipped

TWO_ROWS = HEADER_LINE + NORMAL + SUSPICIOUS

# aiohttp leaves its sessions to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture
def source(dirty_source):
    return dirty_source


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(remote, "PIECE_BYTES", 100_000)
    monkeypatch.setattr(remote, "_PAUSES", (0, 0, 0))


def test_one_object_with_history(backend, source, bucket, s3_options):
    url = bucket("rows.csv", source.read_bytes())
    assert drawn(url, history=3, storage_options=s3_options) == drawn(source, history=3)


def test_a_zip_archive(source, bucket, s3_options):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(source, "rows.csv")
    url = bucket("rows.zip", packed.getvalue())
    assert drawn(url, storage_options=s3_options)["rows"] == drawn(source)["rows"]


@pytest.mark.parametrize("url", ["s3://bank/2026/*.csv*", "s3://bank/2026", "s3://bank/2026/"])
@pytest.mark.parametrize("spread", [False, True])
def test_shards_in_numeric_order(source, bucket, s3_options, cluster, small_parts, url, spread):
    for index, data in enumerate(cut_into(source.read_bytes(), 12)):
        bucket(f"2026/part-{index}.csv" + ".gz" * (index % 2), gzip.compress(data) if index % 2 else data)
    bucket("2026/_SUCCESS", b"")
    found = drawn(url, storage_options=s3_options, executor=cluster if spread else None)
    assert found["rows"] == drawn(source)["rows"]
    assert [name for name, *_ in found["files"]][9:] == ["part-9.csv.gz", "part-10.csv", "part-11.csv.gz"]


def test_ranges_of_one_object_on_workers(source, bucket, s3_options, cluster, small_parts):
    url = bucket("rows.csv", source.read_bytes())
    assert drawn(url, history=3, storage_options=s3_options, executor=cluster) == drawn(source, history=3)


def test_a_listing_of_more_than_one_page(bucket, s3_options):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket(f"many/{n}.csv", HEADER_LINE + NORMAL + SUSPICIOUS), range(1005)))
    shards = find_shards("s3://bank/many/*.csv", s3_options)
    assert [shard.name for shard in shards] == [f"{n}.csv" for n in range(1005)]


def test_a_saved_sample_verifies_and_holds_no_credentials(source, bucket, s3_options, tmp_path):
    url = bucket("rows.csv", source.read_bytes())
    with pytest.warns(amlfast.RejectedRowsWarning):
        amlfast.sample(url, 1, 5, storage_options=s3_options).save(tmp_path / "s.json")
    assert not re.search("made-up|127.0.0.1", (tmp_path / "s.json.manifest").read_text())
    assert len(amlfast.verify(tmp_path / "s.json", storage_options=s3_options)) == 10


def test_an_object_that_is_replaced_in_mid_read(source, bucket, s3_options, monkeypatch):
    data, between = source.read_bytes(), remote.Remote.between
    url = bucket("moving.csv", data)

    def replacing(self, start, stop):
        if start == 500_000:
            bucket("moving.csv", data.replace(b"Cheque", b"Checks"))
        return between(self, start, stop)

    monkeypatch.setattr(remote.Remote, "between", replacing)
    assert "changed while it was read" in drawn(url, storage_options=s3_options)


def test_a_folder_of_another_file_system(tmp_path):
    memory = fsspec.filesystem("memory")
    memory.pipe({f"/{tmp_path.name}/a/1.csv": TWO_ROWS, f"/{tmp_path.name}/b/2.csv": TWO_ROWS + NORMAL})
    assert amlfast.check(f"memory://{tmp_path.name}").population.rows == 5


def test_missing_objects(bucket, s3_options):
    assert drawn("s3://bank/none.csv", storage_options=s3_options).startswith(
        "s3://bank/none.csv: there is no"
    )
    assert (
        drawn("s3://bank/none/*.csv", storage_options=s3_options) == "s3://bank/none/*.csv matches no object."
    )


def spelled(shards):
    return [(shard.name, shard.partition) for shard in shards]


def test_keys_that_differ_after_a_hash_or_question_mark(source, bucket, s3_options):
    for name, data in zip(["a#1", "a#2", "a?x=3"], cut_into(source.read_bytes(), 3), strict=True):
        bucket(f"marks/{name}.csv", data)
    for url in ("s3://bank/marks/*.csv", "s3://bank/marks/a*", "s3://bank/marks"):
        assert drawn(url, storage_options=s3_options)["rows"] == drawn(source)["rows"]


@pytest.mark.parametrize("key", ["a[1].csv", "a?.csv", "a#1.csv", "in[1]/a.csv"])
def test_an_exact_key_is_no_glob_and_verifies(bucket, s3_options, tmp_path, key):
    for other in ("a1.csv", "in1/a.csv", "a"):
        bucket(f"exact/{other}", TWO_ROWS)
    found = amlfast.sample(bucket(f"exact/{key}", TWO_ROWS + NORMAL), 1, 1, storage_options=s3_options)
    assert found.population.rows == 3
    found.save(tmp_path / "s.json")
    assert amlfast.verify(tmp_path / "s.json", storage_options=s3_options) == found


def test_a_folder_with_brackets_under_a_glob(bucket, s3_options):
    bucket("in[2]/right.csv", TWO_ROWS), bucket("in2/wrong.csv", TWO_ROWS)
    assert spelled(find_shards("s3://bank/in[2]/*.csv", s3_options)) == [("right.csv", ())]


@pytest.mark.parametrize("glob", ["", "/**", "/*/*", "/day=*"])
def test_hive_folders(bucket, s3_options, glob):
    for key in ("day=1%2F2/000000_0", "day=3/000000_0", "day=3/", "day=3_$folder$", "README", "_SUCCESS"):
        bucket(f"year=2026/{key}", b"")
    above = [("year", "2026")] if glob else []
    assert spelled(find_shards(f"s3://bank/year=2026{glob}", s3_options)) == [
        ("day=1%2F2/000000_0", (*above, ("day", "1/2"))),
        ("day=3/000000_0", (*above, ("day", "3"))),
    ]
    listed = find_shards(["s3://bank/year=2026/day=3/000000_0"], s3_options)
    assert spelled(listed) == [("000000_0", (("year", "2026"), ("day", "3")))]


def test_nothing_counts_twice(bucket, s3_options):
    url = bucket("twice/rows.csv", TWO_ROWS)
    assert "the same file" in drawn([url, "s3://bank/twice"], storage_options=s3_options)
    bucket("twice/parts/train.csv", TWO_ROWS), bucket("twice/parts/manifest.json", b'{"report": "split"}')
    assert '("parts/train.csv") and other' in drawn("s3://bank/twice", storage_options=s3_options)
    assert spelled(find_shards("s3://bank/twice/parts", s3_options)) == [("train.csv", ())]


@pytest.mark.parametrize("key", ["rows.csv", "rows#1.csv"])
def test_an_earlier_version(bucket, s3_options, tmp_path, key):
    bucket.client.create_bucket(Bucket="versions")
    bucket.client.put_bucket_versioning(Bucket="versions", VersioningConfiguration={"Status": "Enabled"})
    version = bucket.client.put_object(Bucket="versions", Key=key, Body=TWO_ROWS)["VersionId"]
    bucket.client.put_object(Bucket="versions", Key=key, Body=TWO_ROWS + NORMAL)
    found = amlfast.sample(f"s3://versions/{key}?versionId={version}", 1, 1, storage_options=s3_options)
    assert (found.population.rows, found.manifest["sources"][0]["name"]) == (2, key)
    found.save(tmp_path / "s.json")
    assert amlfast.verify(tmp_path / "s.json", storage_options=s3_options) == found


def test_the_advice_on_naming_a_zip_member(bucket, s3_options, tmp_path):
    url = bucket("two.zip", zipped({"in/a[1].csv": TWO_ROWS + NORMAL, "b.csv": TWO_ROWS}))
    advised = re.search('as in "(.*)"', drawn(url, storage_options=s3_options))[1]
    found = amlfast.sample(advised, 1, 1, storage_options=s3_options)
    assert found.population.rows == 3
    found.save(tmp_path / "s.json")
    assert amlfast.verify(tmp_path / "s.json", storage_options=s3_options) == found


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@bank/a.csv", "s3://bank/a.csv"),
        ("https://host:8443/a@b.csv?sig=x:y@z#frag", "https://host:8443/a@b.csv"),
        ("ftp://me@host/a.csv", "ftp://host/a.csv"),
        ("zip://a.csv::https://u:p@host/a.zip?sig=1", "zip://a.csv"),
    ],
)
def test_without_secrets(url, shown):
    assert remote.without_secrets(url) == shown


def test_a_missing_fsspec_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(amlfast.AmlfastError, match="pip install fsspec s3fs"):
        amlfast.check("s3://bank/rows.csv")
