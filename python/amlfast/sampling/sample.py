"""`Sample`: the drawn rows, what they were drawn from, and the ways to save them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from amlfast.cases.blinding import blind_row, case_text
from amlfast.errors import DataError, OptionError
from amlfast.messages import Message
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
from amlfast.schemas.leaks import reveals
from amlfast.schemas.schema import PRESETS
from amlfast.wording import counted, listed, shortened

if TYPE_CHECKING:
    import pandas
    import polars

_ROWS_SHOWN, _COLUMNS_SHOWN = 10, 30
# With fewer rows of a class, a column may tell them from the others by chance.
_ROWS_TO_TELL = 20


class Sample(Shown, Sequence[Row]):
    """Sampled rows in random order, as a read-only sequence of dicts. A slice is a `Sample` too.

    Each row has its `id`, the source's columns, and a `label` of "normal" or "suspicious".

    Attributes:
        ids: Each row's number in the source, from 1.
        labels: 1 for each suspicious row and 0 for each normal one.
        blind_ids: Each row's opaque id in a blind export.
        features: The columns that a judge may see.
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
        """The columns that a judge may see: those the schema declares, but for any that give the label."""
        features = set(map(export_name, self._manifest.schema.features))
        return [key for key in self._manifest.columns if key in features]

    @property
    def _secrets(self) -> set[str]:
        schema = self._manifest.schema
        return {"id", "label", "typology", *map(export_name, (schema.label or "", *schema.revealing))}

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
        columns: Iterable[str] | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the rows as .json, .jsonl or .csv, whole or not at all.

        Args:
            path: The file. JSON and JSON Lines get `<path>.manifest` beside them, and open again with
                `amlfast.load`. Blind and CSV exports have no manifest.
            blind: Write only what a judge may see: an opaque id and the features. A JSON Lines record
                also gets `input`, the case as text for a prompt.
            columns: The columns of a blind export, instead of `features`.
            overwrite: Replace a file that is not an unchanged output of the same kind.
        """
        self.save_files([self.as_file(path, blind=blind, columns=columns)], overwrite)

    def save_files(self, files: Sequence[saving.SampleFile], overwrite: bool = False) -> None:
        """Save several results of `as_file` in one step, so that they are all old or all new."""
        saving.save_files(files, self._manifest, self.protected_paths, overwrite)

    def as_file(
        self, path: StrPath, *, blind: bool = False, columns: Iterable[str] | None = None
    ) -> saving.SampleFile:
        """What `save` would write."""
        form = formats.format_of(path)
        if columns is not None and not blind:
            raise OptionError(Message("{columns} chooses what a judge may see, so it needs {blind:True}."))
        if blind:
            return saving.SampleFile(path, *self.blind_export(form, columns), blind=True)
        return saving.SampleFile(path, list(self._manifest.kinds), self._rows, blind=False)

    def cases(self, *, max_chars: int | None = None, columns: Iterable[str] | None = None) -> list[Row]:
        """What a judge sees: for each row, its blind `id` and the case's text as `input`.

        A text of more than `max_chars` is refused. `columns` is as in `save`.
        """
        cases = [{"id": row["id"], "input": case_text(row)} for row in self._blinded(columns)[1]]
        if max_chars is not None and any(len(case["input"]) > max_chars for case in cases):
            raise DataError(Message("A case is longer than {max_chars}. Draw with a smaller {history}."))
        return cases

    def blind_export(self, form: str, columns: Iterable[str] | None) -> tuple[list[str], Iterable[Row]]:
        """The keys and rows of a blind export in the format `form`."""
        keys, rows = self._blinded(columns)
        if form == "jsonl":
            rows = ({**row, "input": case_text(row)} for row in rows)
        return keys, rows

    def _blinded(self, columns: Iterable[str] | None) -> tuple[list[str], Iterable[Row]]:
        keys = self.features if columns is None else [columns] if isinstance(columns, str) else list(columns)
        allowed = [key for key in self._manifest.columns if key not in self._secrets]
        if secret := [key for key in keys if key in self._secrets]:
            raise OptionError(
                f"A blind export cannot hold {listed(secret)}, which would give the label away."
            )
        if unknown := [key for key in keys if key not in allowed]:
            raise OptionError(f"The sample has no column {listed(unknown)}. It has {listed(allowed, 40)}.")
        if not keys:
            raise OptionError(
                Message(
                    "No schema says which columns a judge may see, and any could give the label away. "
                    "Name them with {columns}. The sample has {allowed}.",
                    allowed=listed(allowed, 40),
                )
            )
        if columns is None and (telling := self._telling(keys)):
            raise DataError(
                Message(
                    "In this sample, {telling} alone would tell a judge nearly every label. List it "
                    'under "revealing" in the schema. If a judge may see it, name the columns '
                    "with {columns}.",
                    telling=listed(telling),
                )
            )
        pairs = zip(self.blind_ids, self._rows, strict=True)
        rows = [blind_row(row, blind_id, keys, self._manifest.schema) for blind_id, row in pairs]
        return ["id", *keys, *(["history"] if self._manifest.history else [])], rows

    def _telling(self, keys: Sequence[str]) -> list[str]:
        labels = self.labels
        if self._manifest.schema.name in PRESETS or min(map(labels.count, (0, 1))) < _ROWS_TO_TELL:
            return []
        return [key for key in keys if reveals(self._rows.table().data[key], labels)]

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
