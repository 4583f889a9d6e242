"""`Sample`: the drawn rows, what they were drawn from, and the ways to save them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from amlfast.arguments import whole_number
from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.outputs.atomic import StrPath
from amlfast.reports import document
from amlfast.reports.shown import Shown
from amlfast.sampling import formats, frames, saving
from amlfast.sampling.manifest import Manifest, manifest_path
from amlfast.sampling.rows import LABELS as LABELS
from amlfast.sampling.rows import Rows
from amlfast.scan.batch import Row
from amlfast.scan.rejects import Rejects
from amlfast.scan.result import Population
from amlfast.scan.table import Table
from amlfast.schemas.layout import export_name
from amlfast.wording import counted, shortened

if TYPE_CHECKING:
    import pandas
    import polars

    from amlfast.cases.blinding import Blinding

_ROWS_SHOWN, _COLUMNS_SHOWN = 10, 30


class Sample(Shown, Sequence[Row]):
    """Sampled rows in random order, as a read-only sequence of dicts. A slice is a `Sample` too.

    Each row has its `id`, the source's columns, and a `label` of "normal" or "suspicious".

    Attributes:
        ids: Each row's number in the source, from 1.
        labels: 1 for each suspicious row and 0 for each normal one.
        blind_ids: Each row's opaque id in a blind export.
        features: The columns that the schema declares, but for any that give the label.
        population: The counts of the whole source.
        rejects: The source's rows that failed a check.
        seed: The seed that drew it.
        schema: The Table Schema document that the rows were checked against.
        manifest: How it was drawn, as `save` writes it beside the rows.
        sha256: The SHA-256 of the sample as a .json file.
        table: The rows as columns.

    Example:
        s = amlfast.sample("transactions.csv", 42)
        print(s[0]["label"], s.population.base_rate, len(s[:30]))
    """

    def __init__(self, rows: Rows, manifest: Manifest, saved_at: Path | None = None) -> None:
        self._rows, self._manifest, self._saved_at = rows, manifest, saved_at

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Sample": ...
    def __getitem__(self, index: int | slice) -> "Row | Sample":
        if isinstance(index, slice):
            manifest = replace(self._manifest, positions=self._manifest.positions[index])
            return Sample(self._rows.sliced(index), manifest, self._saved_at)
        return self._copy(self._rows.row(index))

    def __iter__(self) -> Iterator[Row]:
        return map(self._copy, self._rows)

    def _copy(self, row: Row) -> Row:
        return json.loads(json.dumps(row)) if self._manifest.history else row

    def __eq__(self, other: object) -> bool:
        return list(self._rows) == list(other._rows) if isinstance(other, Sample) else NotImplemented

    @cached_property
    def table(self) -> Table:
        return self._rows.table()

    @property
    def seed(self) -> int:
        return self._manifest.seed

    @property
    def population(self) -> Population:
        """The counts of the whole source."""
        return self._manifest.population

    @property
    def rejects(self) -> Rejects:
        return self._manifest.rejects

    @property
    def schema(self) -> dict[str, Any]:
        """The Table Schema document that the rows were checked against."""
        document: dict[str, Any] = self.manifest["schema"]
        return document

    @property
    def manifest(self) -> dict[str, Any]:
        """How the sample was drawn, as `save` writes it beside the rows."""
        return self._manifest.to_dict()

    @property
    def ids(self) -> list[int]:
        return self._rows.ids

    @property
    def labels(self) -> list[int]:
        """1 for each suspicious row and 0 for each normal one."""
        return self._rows.verdicts

    @property
    def blind_ids(self) -> list[str]:
        """The ids of a blind export. Unlike row numbers, they say nothing of a row's place."""
        source = " ".join(f"{origin.bytes}:{origin.crc32}" for origin in self._manifest.sources)
        key = hashlib.sha256(source.encode()).hexdigest()
        return ["case-" + hashlib.sha256(f"{key}:{row_id}".encode()).hexdigest()[:16] for row_id in self.ids]

    @property
    def features(self) -> list[str]:
        features = set(map(export_name, self._manifest.schema.features))
        return [key for key in self._manifest.columns if key in features]

    @cached_property
    def sha256(self) -> str:
        """The SHA-256 of the sample as a .json file."""
        return formats.sha256(self._rows, "json")

    @property
    def protected_paths(self) -> list[Path]:
        """The files that this sample came from, which no output may replace."""
        return self._sources + ([self._saved_at, manifest_path(self._saved_at)] if self._saved_at else [])

    @property
    def _sources(self) -> list[Path]:
        return [
            origin.file
            for origin in (*self._manifest.sources, self._manifest.patterns)
            if origin and origin.file
        ]

    def to_pandas(self) -> "pandas.DataFrame":
        frame: pandas.DataFrame = frames.to_pandas(self._rows.table().data, self._manifest.kinds)
        return frame

    def to_polars(self) -> "polars.DataFrame":
        frame: polars.DataFrame = frames.to_polars(self._rows.table().data, self._manifest.kinds)
        return frame

    def save(
        self,
        path: StrPath,
        *,
        blind: bool = False,
        review: bool = False,
        columns: Iterable[str] | None = None,
        max_chars: int | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the rows as .json, .jsonl or .csv, whole or not at all.

        Args:
            path: The file. JSON and JSON Lines get `<path>.manifest` beside them, and open again with
                `amlfast.load`. Blind and CSV exports have no manifest.
            blind: Write only what a judge may see: each of `cases()`, with its values as fields too.
            review: Write `cases()` for a person, with an empty column `predicted`. Once that is filled
                in, `evaluate` reads the file.
            columns: As in `cases`.
            max_chars: As in `cases`.
            overwrite: Replace a file that is not an unchanged output of the same kind.
        """
        file = self.as_file(path, blind=blind, review=review, columns=columns, max_chars=max_chars)
        self.save_files([file], overwrite)

    def save_files(self, files: Sequence[saving.SampleFile], overwrite: bool = False) -> None:
        """Save several results of `as_file` in one step, so that they are all old or all new."""
        saving.save_files(files, self._manifest, self.protected_paths, overwrite)

    def as_file(
        self,
        path: StrPath,
        *,
        blind: bool = False,
        review: bool = False,
        columns: Iterable[str] | None = None,
        max_chars: int | None = None,
    ) -> saving.SampleFile:
        """What `save` would write."""
        formats.format_of(path)
        if review:
            rows = [case | {"predicted": None} for case in self.cases(max_chars=max_chars, columns=columns)]
            return saving.SampleFile(path, ["id", "input", "predicted"], rows, blind=True)
        if blind:
            blinding = self._blinding(columns, max_chars)
            keys = ["id", *blinding.keys, *(["history"] if self._manifest.history else []), "input"]
            return saving.SampleFile(path, keys, map(blinding.record, self._rows, self.blind_ids), blind=True)
        for name, value in {"columns": columns, "max_chars": max_chars}.items():
            if value is not None:
                raise OptionError(
                    Message(
                        "{name} chooses what a judge may see, so it needs {blind:True}.", name=Option(name)
                    )
                )
        return saving.SampleFile(path, list(self._manifest.kinds), self._rows, blind=False)

    def cases(self, *, max_chars: int | None = None, columns: Iterable[str] | None = None) -> list[Row]:
        """What a judge sees: for each row, its blind `id` and the case's text as `input`.

        Args:
            max_chars: The most characters in a text, by default 3,000. The least telling lines go first.
            columns: The columns to show. By default, the `features` that are not personal and do not
                tell the date.

        Example:
            print(s.cases(max_chars=2000)[0]["input"])
        """
        return list(map(self._blinding(columns, max_chars).case, self._rows, self.blind_ids))

    def _blinding(self, columns: Iterable[str] | None, max_chars: int | None) -> "Blinding":
        # It needs numpy, which a plain sample does not wait for.
        from amlfast.cases.blinding import Blinding

        if max_chars is not None:
            max_chars = whole_number("max_chars", max_chars, 1)
        return Blinding(self._rows.examples(), columns, max_chars)

    def document(self) -> document.Document:
        manifest, positives = self._manifest, sum(self.labels)
        more = f" and {counted(len(manifest.sources) - 1, 'more shard')}" if len(manifest.sources) > 1 else ""
        checks = manifest.schema.name or counted(len(manifest.schema.fields), "declared column")
        facts = [
            ["Source", f"{manifest.sources[0].name}{more} (schema: {checks})"],
            ["Population", str(self.population)],
        ]
        if manifest.history:
            facts.append(["History", f"totals and up to {manifest.history:,} transactions of each account"])
        if manifest.hops > 1:
            facts.append(["Hops", str(manifest.hops)])
        if manifest.patterns:
            facts.append(["Typologies", f"from {manifest.patterns.name}"])
        keys = ["id", "label", *list(manifest.columns)[:_COLUMNS_SHOWN]]
        first = self._rows.sliced(slice(_ROWS_SHOWN))
        rows = document.Table(keys, [[shortened(row[key]) for key in keys] for row in first])
        return document.Document(
            f"Sample of {counted(len(self), 'row')}: {positives:,} suspicious, "
            f"{len(self) - positives:,} normal (seed {self.seed})",
            [
                document.Section("", [document.Table([], facts)]),
                document.Section(f"The first {counted(len(first), 'row')}", [rows], detail=True),
            ],
        )
