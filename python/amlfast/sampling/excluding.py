"""`exclude=`: keeping the rows of earlier samples out of a new one."""

import os
from collections.abc import Sequence

from amlfast import limits
from amlfast.arguments import wrong_value
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.outputs.rule import StrPath
from amlfast.sampling.sample import Sample
from amlfast.sampling.saved import load
from amlfast.scan.origins import Origin
from amlfast.wording import printable

Exclude = Sample | StrPath | Sequence[Sample | StrPath]


def samples_of(exclude: Exclude | None) -> list[Sample]:
    if exclude is None:
        return []
    if isinstance(exclude, Sample):
        return [exclude]
    if isinstance(exclude, str | os.PathLike):
        return [load(exclude)]
    if not isinstance(exclude, list | tuple):
        raise wrong_value("exclude", "a Sample, a saved sample's file, or a list of those", exclude)
    return [sample for each in exclude for sample in samples_of(each)]


def ids_of(samples: Sequence[Sample]) -> list[int]:
    """Each once, in ascending order."""
    ids = sorted({row_id for each in samples for row_id in each.ids})
    if len(ids) > limits.EXCLUDED_ROWS:
        raise OptionError(
            Message(
                "{exclude} holds more than {limit:,} rows, which is the limit.", limit=limits.EXCLUDED_ROWS
            )
        )
    return ids


def require_same_source(origins: Sequence[Origin], excluded: Sequence[Sample]) -> None:
    """An id is a row's place, so in any other source it would leave out some other row."""

    def content(shards: Sequence[Origin]) -> list[tuple[int, str]]:
        return [(origin.bytes, origin.crc32) for origin in shards]

    for other in excluded:
        if content(other.origins) != content(origins):
            raise OptionError(
                Message(
                    "{exclude} holds a sample of {other}, whose content differs from {own}'s, so its ids "
                    "would name other rows. Draw both samples from the same file.",
                    other=printable(other.origins[0].name),
                    own=printable(origins[0].name),
                ),
                kind="other_source",
            )
