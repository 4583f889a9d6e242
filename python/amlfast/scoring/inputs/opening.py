"""Opening the labelled rows, in whichever form they are given."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.options import ReadOptions
from amlfast.sampling.manifest import manifest_path
from amlfast.sampling.sample import Sample
from amlfast.sampling.saved import load
from amlfast.scan.dataset import Dataset
from amlfast.scan.scratch import Scratch
from amlfast.schemas.binding import matching_preset
from amlfast.schemas.labels import label_columns
from amlfast.schemas.layout import Needs
from amlfast.schemas.names import folded
from amlfast.schemas.schema import FALSE_WORDS
from amlfast.scoring.inputs.answers import NEGATIVE, POSITIVE, read_labels
from amlfast.scoring.inputs.documents import is_json
from amlfast.scoring.inputs.tables import (
    OWN_COLUMNS,
    Columns,
    frame_names,
    is_file,
    is_path,
    is_query,
    tabulate,
)
from amlfast.scoring.inputs.truth import Held, Sampled, Scanned, Truth, pandas_index
from amlfast.sources.shards import find_shards, is_frame, is_url

# The reading options that apply to rows in memory too.
_FOR_ANY_ROWS = {
    "label",
    "positive_label",
    "negative_label",
    "encoding",
    "storage_options",
    "threads",
    "progress",
}


@contextlib.contextmanager
def open_truth(given: Any, options: ReadOptions, *, needs_time: bool = False) -> Iterator[Truth]:
    """From a sample, a saved one, a source, a table with a label column, or the labels alone.

    Rows that are open already stay so, which lets one call score them several times.
    """
    if isinstance(given, Truth):
        yield given
        return
    if is_path(given) and os.path.isfile(manifest_path(given)):
        given = load(given)
    for_sources = [
        name for name, value in vars(options).items() if value is not None and name not in _FOR_ANY_ROWS
    ]
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(contextlib.closing(Scratch(0)))
        if _is_source(given):
            found = find_shards(given, options.storage_options)
            if not is_json(found[0]):
                shards: Any = [shard if shard.can_reread else scratch.copy(shard) for shard in found]
                yield Scanned(stack.enter_context(_open(shards, options)))
                return
        elif _is_frame_source(given, bool(for_sources) or needs_time):
            yield Scanned(
                stack.enter_context(
                    Dataset.open(given, options, Needs(undeclared_numbers=True), scratch=scratch)
                ),
                pandas_index(given),
            )
            return
        if for_sources:
            raise OptionError(
                Message(
                    "{option} is for reading a source, and these rows have been read. Leave it out.",
                    option=Option(for_sources[0]),
                )
            )
        truth = Sampled(given) if isinstance(given, Sample) else _held(given, options)
        if not len(truth):
            raise OptionError("There are no rows to score.")
        yield truth


def _is_source(given: object) -> bool:
    """Whether it names files. A list of words is the labels."""
    if isinstance(given, list | tuple) and given:
        first = given[0]
        return is_file(first) and (
            not isinstance(first, str) or is_url(first) or os.path.isfile(first) or "*" in first
        )
    return is_file(given)


def _is_frame_source(given: object, needs_schema: bool) -> bool:
    """A data frame is read as a file would be, unless it is a plain table of labels and answers."""
    if is_query(given) or (isinstance(given, list | tuple) and given and is_frame(given[0])):
        return True
    if not hasattr(given, "columns") and not hasattr(given, "column_names"):
        return False
    names = frame_names(given)
    if needs_schema or names is None:
        return True
    own = {"label", "predicted"} & {folded(str(name)) for name in names}
    return not own or ("label" not in own and matching_preset(list(map(str, names))) is not None)


def _open(shards: Any, options: ReadOptions) -> Dataset:
    """Without a preset or a schema, a column "label" is the label, in any of the words for answers."""
    if (
        options.schema is None
        and (options.label, options.positive_label, options.negative_label) == (None,) * 3
    ):
        with Dataset.open(shards, options, Needs(label=False, known_names=OWN_COLUMNS)) as unlabelled:
            names, bare = unlabelled.layout.header.names, unlabelled.options.schema is None
        if bare and not label_columns(names, None):
            _refuse_answers_alone(shards[0].shown, names)
        if bare and label_columns(names, "label") and not matching_preset(names):
            options = replace(options, label="label", max_invalid=options.max_invalid or 0)
            with Dataset.open(shards, options) as labelled:
                if set(labelled.layout.schema.labels[0]) == set(FALSE_WORDS):
                    options = replace(options, positive_label=POSITIVE, negative_label=NEGATIVE)
    return Dataset.open(shards, options, Needs(undeclared_numbers=True))


def _refuse_answers_alone(origin: str, names: Sequence[str]) -> None:
    """For rows with no label, which may be the second argument in the place of the first."""
    if {"id", "input"} <= set(names):
        raise OptionError(
            f"{origin} is a blind export, which has no labels. Give the saved sample first, and then "
            "the answers."
        )
    if "predicted" in map(folded, names) and len(names) <= len(OWN_COLUMNS):
        raise OptionError(
            Message(
                '{origin} holds answers but no column "label". Give the saved sample first, and then the '
                "answers. If another column is the label, name it with {label}.",
                origin=origin,
            )
        )


def _held(given: Any, options: ReadOptions) -> Held:
    read = tabulate(given, "The labelled data", options, unnamed="label")
    if not isinstance(read, Columns):
        return Held(
            read_labels(read, "The truth", options), Columns("The labelled data", {}), pandas_index(given)
        )
    names = list(map(str, read.data))
    found = label_columns(names, options.label or "label") or label_columns(names, options.label)
    if not found and options.label is None:
        _refuse_answers_alone(read.origin, names)
    label = names[found[0]] if len(found) == 1 else options.label or "label"
    labels = read_labels(read.need(label, "with the truth"), f"The label column of {read.origin}", options)
    return Held(labels, read, pandas_index(given), label)
