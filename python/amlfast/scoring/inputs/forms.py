"""The forms in which users give rows and values, as types for the public signatures."""

from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, Protocol

from amlfast.outputs.atomic import StrPath
from amlfast.profiling.result import Facts
from amlfast.sampling.sample import Sample


class ArrayLike(Protocol):
    """An array, or a column or a data frame of pandas, Polars or Arrow."""

    def __array__(self) -> object: ...


# A file, records, a mapping from id, a data frame, or one value for each row.
Tabular = StrPath | Iterable[object] | ArrayLike
Labelled = Sample | Tabular | IO[bytes]
RowFunction = Callable[[Mapping[str, Any]], object]
Predicted = Tabular | RowFunction
# A profile stands for its best rule.
Rival = Predicted | Facts
