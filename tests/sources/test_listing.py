"""Folders and globs: no row vanishes, and none counts twice."""

import contextlib
import glob
import os
import tempfile
from pathlib import Path

import pytest

import amlfast
from amlfast.sources.shards import find_shards
from specimens import amlworld, dump, stream, zipped


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"name,label\n{name},0\n{name},1\n")


def found(source):
    return [os.path.relpath(shard.path) for shard in find_shards(source)]


def refusal(source, kind):
    with pytest.raises(amlfast.SourceError) as caught:
        find_shards(source)
    assert caught.value.kind == kind
    return str(caught.value)


@pytest.mark.parametrize(
    "pattern",
    [
        "*",
        "*.csv",
        "**",
        "**/*.csv",
        "*/*.csv",
        "d/**/?.csv",
        "**/e/**/*",
        "[ab].*",
        ".*",
        "*/e/c.csv",
        "./d/../*",
    ],
)
def test_a_glob_matches_what_python_matches(pattern):
    make("a.csv", "b.txt", "_c.csv", ".d.csv", "d/a.csv", "d/e/c.csv", "d/e/f/10.csv", ".git/a.csv")
    expected = [os.path.relpath(name) for name in glob.glob(pattern, recursive=True) if os.path.isfile(name)]
    assert expected
    assert sorted(found(pattern)) == sorted(expected)


@pytest.mark.parametrize("source", ["data", "data/**/*.csv"])
def test_linked_folders_are_read_and_loops_are_not(source):
    make("data/a.csv", "elsewhere/b.csv")
    os.symlink("../elsewhere", "data/more")
    os.symlink(".", "data/self")
    os.symlink("../data", "elsewhere/back")
    assert found(source) == ["data/a.csv", "data/more/b.csv"]


@pytest.mark.parametrize("source", ["data", "data/**/*.csv", "data/*/*.csv"])
@pytest.mark.parametrize("target", ["unmounted", "b"])
def test_a_broken_link_is_refused(source, target):
    make("data/a/1.csv")
    os.symlink(target, "data/b")
    assert refusal(source, "unreadable").startswith("data/b cannot be read")


@contextlib.contextmanager
def without_privileges():
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("pattern", ["", "**/*.csv", "*/*.csv", "*/1.csv", "b/*.csv", "b/1.csv"])
@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_subfolder_is_refused(pattern, mode):
    with tempfile.TemporaryDirectory() as folder:
        make(f"{folder}/a/1.csv", f"{folder}/b/1.csv")
        os.chmod(folder, 0o755)
        os.chmod(f"{folder}/b", mode)
        with without_privileges():
            assert "Permission denied" in refusal(f"{folder}/{pattern}", "unreadable")
            assert len(found(f"{folder}/a*/*.csv")) == 1


@pytest.mark.parametrize(
    "shards",
    [
        ["000000_0", "000000_0_copy_1", "000001_0.gz"],
        ["part-00000", "part-00001"],
        ["a.txt", "b.TXT"],
        ["a.csv", "b.tsv.gz"],
        ["part-2.snappy.parquet", "part-10.parquet"],
    ],
)
@pytest.mark.parametrize("source", ["data", "data/*"])
def test_shards_of_any_one_ending_beside_notes(shards, source):
    notes = [
        "README",
        "readme.txt",
        "manifest.json",
        "_SUCCESS",
        ".part-00000.crc",
        "load.py",
        "X_Patterns.txt",
    ]
    make(*(f"data/{name}" for name in shards))
    for name in notes:
        Path("data", name).write_text("No rows, only notes.\n")
    assert found(source) == [f"data/{name}" for name in shards]


def test_a_shard_with_the_ending_of_a_note_is_not_lost():
    make("data/a.csv", "data/b.log")
    for source in ("data", "data/*"):
        assert '"b.log"' in refusal(source, "mixed_shards")
    assert amlfast.check(["data/a.csv", "data/b.log"]).population.rows == 4


@pytest.mark.parametrize("other", ["b.txt", "part-00000", "a.csv.bak", "b.parquet"])
def test_a_folder_of_mixed_endings_is_refused_and_the_advice_works(other):
    make("data/a.csv", f"data/{other}")
    message = refusal("data", "mixed_shards")
    assert '"a.csv"' in message
    assert f'"{other}"' in message
    assert amlfast.check("data/*.csv").population.rows == 2
    if other == "b.parquet":
        refusal("data/*", "mixed_shards")
    else:
        assert amlfast.check("data/*").population.rows == 4


@pytest.mark.parametrize(
    "hidden", ["_b.csv", ".b.csv", "_b.csv.gz", "_b.txt", "_000001_0", "_2022/b.csv", "_committed_txns.csv"]
)
def test_a_hidden_table_in_a_folder_is_refused_and_the_advice_works(hidden):
    make("data/a.csv", f"data/{hidden}")
    assert f'"{hidden}"' in refusal("data", "hidden_shards")
    assert found(["data/a.csv"]) == ["data/a.csv"]
    os.renames(f"data/{hidden}", "data/b.csv")
    assert found("data") == ["data/a.csv", "data/b.csv"]


@pytest.mark.parametrize("source", ["data", "data/**/*.csv", "data/*"])
def test_what_tools_leave_among_shards_is_passed_over(source):
    markers = ["_SUCCESS", "_committed_8213", "_started_8213", "_common_metadata", "_README.txt", ".DS_Store"]
    copies = [".a.csv.crc", "._a.csv", "~$a.csv", ".~lock.a.csv#", ".#a.csv", ".a.csv.swp"]
    folders = ["_temporary/0/a.csv", "_spark_metadata/0", ".ipynb_checkpoints/a.csv", "__MACOSX/._a.csv"]
    make(*(f"data/{name}" for name in ["a.csv", *markers, *copies, *folders]))
    assert found(source) == ["data/a.csv"]


def test_a_hidden_table_is_not_lost_from_a_glob_or_a_zip():
    make("day=1/a.csv", "day=1/_b.csv")
    assert found("day=*") == ["day=1/_b.csv", "day=1/a.csv"]
    with pytest.raises(amlfast.SourceError, match="several files"):
        amlfast.check(stream(zipped({"a.csv": dump(amlworld()), "_b.csv": dump(amlworld())})))


def test_a_glob_reads_a_matching_folder_that_is_named_as_a_table():
    make("a.csv", "b.csv/part-0", "b.csv/_SUCCESS", "b.csv/_temporary/part-0", "old/c.csv")
    assert found("*.csv") == found("*") == ["a.csv", "b.csv/part-0"]


def test_names_with_wildcards_mean_themselves():
    make("a[1].csv", "a?.csv", "a1.csv", "in[1]/a.csv", "in1/b.csv")
    assert found("a[1].csv") == ["a[1].csv"]
    assert found("a?.csv") == ["a?.csv"]
    assert found("in[1]") == found("in[1]/*.csv") == ["in[1]/a.csv"]


def test_a_folder_that_holds_its_own_split():
    os.mkdir("data")
    Path("data/rows.csv").write_bytes(dump(amlworld()))
    rows = amlfast.check("data").population.rows
    amlfast.split("data", "data/parts", by="stratified")
    for source in ("data", "data/**/*.csv"):
        assert '"parts/train.csv", "parts/validation.csv") and other files ("rows.csv")' in refusal(
            source, "counted_twice"
        )
    assert (
        amlfast.check("data/parts").population.rows == amlfast.check("data/rows.csv").population.rows == rows
    )
    os.rename("data/parts", "parts")
    assert amlfast.check("data").population.rows == rows


@pytest.mark.parametrize("manifest", ['{"report": "other"}', "[]", "{"])
def test_the_manifest_of_another_tool_is_no_split(manifest):
    make("a.csv", "more/b.csv")
    Path("more/manifest.json").write_text(manifest)
    assert found(".") == ["a.csv", "more/b.csv"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_one_file_under_two_names_is_refused(link):
    make("a.csv")
    link("a.csv", "b.csv")
    for source in (".", "*.csv", ["a.csv", "b.csv"]):
        assert refusal(source, "counted_twice").startswith("b.csv and a.csv are the same file")
    for source in (["a.csv", "./a.csv"], ["a*", "a.csv"], [stream(b"")] * 2):
        refusal(source, "counted_twice")
    assert found("a*") == ["a.csv"]


def partitions(source):
    return [shard.partition for shard in find_shards(source)]


def test_partitions_are_the_folders_below_a_lone_path_or_all_in_a_list_or_glob():
    make(
        "run=7/_day=1%3A2%25/more/bank=a+b=%C3%A9/x=1.csv",
        "run=7/_day=__HIVE_DEFAULT_PARTITION__/bank=/0.csv",
    )
    expected = [(("_day", "1:2%"), ("bank", "a+b=é")), (("_day", ""), ("bank", ""))]
    assert partitions("run=7") == expected
    assert partitions("run=7/_day=1%3A2%25") == [(("bank", "a+b=é"),)]
    assert partitions(find_shards("run=7")) == expected
    assert partitions(found("run=7")[0]) == [()]
    for source in ("run=7/**/*.csv", "run=7/_day=*", found("run=7"), ["run=7"]):
        assert partitions(source) == [(("run", "7"), *each) for each in expected]


@pytest.mark.parametrize("other", ["b.csv", "month=1/b.csv", "day=2/hour=1/b.csv"])
def test_shards_with_other_partition_columns_are_refused(other):
    make("day=1/a.csv", other)
    assert other in refusal(".", "partitions")
    assert partitions("day=*/*.csv") == [(("day", "1"),)]


def test_a_column_named_by_two_folders_is_refused():
    make("day=1/day=2/a.csv")
    refusal(".", "partitions")
    assert partitions("day=1") == [(("day", "2"),)]


@pytest.mark.parametrize(
    ("log", "table"),
    [("_delta_log/0.json", "Delta"), (".hoodie/0.commit", "Hudi"), ("metadata/v2.metadata.json", "Iceberg")],
)
@pytest.mark.parametrize("source", ["t", "t/data", "t/data/day=1", "t/data/*/*.parquet", "**/*.parquet", "."])
def test_a_table_that_keeps_its_old_versions_is_refused(log, table, source):
    make("t/data/day=1/a.parquet", "t/data/day=1/b.parquet", f"t/{log}", "t/metadata/snap-1.avro")
    with pytest.raises(amlfast.SourceError, match=f'the {table} table "t"'):
        found(source)


def test_parquet_beside_a_table_or_beside_other_metadata_is_read():
    make("t/_delta_log/0.json", "export/a.parquet", "export/metadata/columns.json")
    Path("export/metadata/columns.json").write_text("{}")
    assert len(found("export")) == len(found("export/*.parquet")) == 1
