"""What the name of a file or folder says: table, note, hidden, or Hive partition."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

# The `column=value` folders above a shard, outermost first.
Partition = tuple[tuple[str, str], ...]

CSV, PARQUET = ".csv", ".parquet"
_SYNONYMS = {".tsv": CSV, ".zip": CSV, ".parq": PARQUET, ".pq": PARQUET}
_PACKING = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|deflate)$")
_ENDING = re.compile(r"\.[a-z][^.]*$")
# What people and tools keep beside their data. A name that is missing here is refused, not lost.
_NOTE_ENDINGS = re.compile(
    r"\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|jsonl?|ya?ml|toml|xml|ini|cfg|log|names|manifest|metadata"
    r"|py|ipynb|r|sql|sh|crc|md5|sha\d*|sig|asc|lock|done)"
)
_NOTE_NAMES = re.compile(
    r"(read_?me|licen[cs]e|copying|notice|notes|changelog|citation|description|(md5|sha\d+)sums)(\..*)?"
    r"|makefile|thumbs\.db|.*manifest|.*patterns\.txt|.*_\$folder\$"
)
# What Spark, Hive, Delta, macOS, Python and editors leave among shards: markers, drafts, forks and locks.
_TOOLS_OWN = re.compile(
    r"(\._|\.~|\.#|~\$|_tmp\.|_task_tmp\.).*|_(committed|started|success|impala|scratch|symlink)[^.]*(\.\d+)?"
    r"|_(temporary|tmp|logs|metadata|spark_metadata|delta_log|change_data|success\.txt)|__macosx|__pycache__"
)


def ending(name: str) -> str:
    """A file's ending under any packing, with one spelling for each format. Hive's parts have ""."""
    match = _ENDING.search(_PACKING.sub("", name.lower()))
    return _SYNONYMS.get(match[0], match[0]) if match else ""


def is_hidden(name: str) -> bool:
    """As Spark has it: `_b.csv` and `.part.crc` are hidden, but the partition `_day=1` is not."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def may_hold_rows(name: str) -> bool:
    """Whether a file is a table by its ending, or is at least no marker, note or program."""
    if _TOOLS_OWN.fullmatch(name.lower()):
        return False
    if (found := ending(name)) in (CSV, PARQUET):
        return True
    # A marker such as `_DONE` has neither an ending nor the number of a part.
    if name.startswith(".") or (is_hidden(name) and not found and not re.search("[0-9]", name)):
        return False
    return not (_NOTE_ENDINGS.fullmatch(found) or is_note(name))


def is_note(name: str) -> bool:
    """Whether a file is one by its name, like `README`, whatever its ending."""
    return bool(_NOTE_NAMES.fullmatch(name.lower().lstrip("_")))


def may_hold_tables(folder: str) -> bool:
    """Whether a folder is not a tool's own, like `_temporary` and `.ipynb_checkpoints`."""
    return not (folder.startswith(".") or _TOOLS_OWN.fullmatch(folder.lower()))


def is_table(steps: Sequence[str]) -> bool:
    """Whether a file may hold rows, by its own name, which is last, and those of its folders."""
    return may_hold_rows(steps[-1]) and all(map(may_hold_tables, steps[:-1]))


def is_table_folder(name: str) -> bool:
    """Whether a folder is named as a table or a part of one, like `out.csv` and `day=1`."""
    return ending(name) in (CSV, PARQUET) or bool(partition_of([name]))


def partition_of(folders: Sequence[str]) -> Partition:
    """The columns and values that these folders' names give, without Hive's escapes."""
    pairs = (folder.split("=", 1) for folder in folders if folder.find("=") > 0)
    return tuple(
        (unquote(column), "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for column, value in pairs
    )


def natural_order(path: str) -> tuple[list[str | int], str]:
    """A sort key that puts `part-2` before `part-10`."""
    runs = re.split("([0-9]+)", path)
    return [int(run) if index % 2 else run for index, run in enumerate(runs)], path
