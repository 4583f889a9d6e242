"""The files that a result was made from, which saving it must not replace."""

import os
from collections.abc import Iterable
from pathlib import Path

from amlfast.options import ReadOptions
from amlfast.sources.shards import Shard


def input_files(shards: Iterable[Shard], options: ReadOptions) -> list[Path]:
    files = [shard.file for shard in shards if shard.file]
    if (
        isinstance(options.schema, str | os.PathLike)
        and (file := Path(options.schema).expanduser()).is_file()
    ):
        files.append(file.absolute())
    return files
