"""Noticing shards that hold the same rows, such as a whole file beside its parts."""

from collections import Counter

from amlfast.schemas.layout import Layout
from amlfast.sources.content import Content
from amlfast.sources.names import Partition
from amlfast.sources.shards import Shard

_HEAD_BYTES, _HEAD_ROWS = 1 << 15, 64
# Rows that all differ within two heads do not have so many in common by chance.
_SHARED_ROWS = 16


class Heads:
    """The first rows of the shards so far. A copy, a part or an unshuffled split begins as its source."""

    def __init__(self) -> None:
        # By the shards' folder columns, which set equal records apart: the name of each row's shard.
        self._rows: dict[Partition, dict[int, str]] = {}

    def add(self, shard: Shard, content: Content, layout: Layout) -> None:
        """Raises if the shard begins with the rows of an earlier one."""
        head = content.peek(len(layout.header.prefix) + _HEAD_BYTES)[len(layout.header.prefix) :]
        lines = head.split(b"\n", _HEAD_ROWS)[:-1]
        # A line of a long quoted text is no row, and other shards may well have it.
        delimiter, least = layout.plan.delimiter.encode(), len(layout.plan.columns) - len(layout.folders) - 1
        rows = [hash(line.rstrip()) for line in lines if line.count(delimiter) >= least]
        if len(set(rows)) < len(rows):
            return
        earlier = self._rows.setdefault(shard.partition, {})
        for other, count in Counter(map(earlier.get, earlier.keys() & rows)).most_common(1):
            if count >= _SHARED_ROWS:
                raise shard.error(
                    "counted_twice",
                    "{place} and {other} begin with the same rows, which would count twice. "
                    "Remove one, or pass a list or a narrower glob.",
                    other=other,
                )
        earlier.update(dict.fromkeys(rows, shard.shown))
