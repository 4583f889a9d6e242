"""`Sample`: the drawn rows, what they were drawn from, and the ways to save them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from amlfast.arguments import whole_number
from amlfast.engine.plan import CLASSES, NEGATIVE, POSITIVE, UNLABELLED
from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.outputs.atomic import StrPath
from amlfast.reports import document
from amlfast.reports.document import Section
from amlfast.reports.shown import Shown
from amlfast.sampling import formats, frames, saving
from amlfast.sampling.design import WHOLE, RowCounts
from amlfast.sampling.manifest import Manifest
from amlfast.sampling.rows import LABELS as LABELS
from amlfast.sampling.rows import Rows
from amlfast.scan.batch import Row
from amlfast.scan.origins import Origin
from amlfast.scan.rejects import Rejects
from amlfast.scan.result import Population
from amlfast.scan.table import Table
from amlfast.schemas.layout import export_name
from amlfast.wording import counted, shortened

if TYPE_CHECKING:
    import pandas
    import polars

    from amlfast.cases.blinding import Blinding

_ROWS_SHOWN, _COLUMNS_SHOWN, _STRATA_SHOWN = 10, 30, 30


class Sample(Shown, Sequence[Row]):
    """Sampled rows in random order, as a read-only sequence of dicts. A slice is a `Sample` too.

    Each row has its `id`, the source's columns, and a `label` of "normal", "suspicious" or
    "unlabelled". With `by`, it also has its stratum's name, under `stratum_key`.

    Every valid row of the source is counted once: in `filtered`, in `excluded` or in `strata`. Within a
    stratum and class, the rows are a simple random sample, in a slice too. So a row stands for
    `strata[name]`'s count of its class, divided by the rows of that stratum and class that are here.
    An excluded row passed the filter, and belongs to its stratum's population but could not be drawn.

    Attributes:
        ids: Each row's number in the source, from 1.
        labels: 1 for each suspicious row, 0 for each normal one, and None for an unlabelled one.
        blind_ids: Each row's opaque id in a blind export.
        features: The columns that the schema declares, but for any that give the label.
        population: The counts of the whole source.
        strata: For each stratum's name, the `RowCounts` of the rows that could be drawn. Without `by`
            there is one, "all". A stratum or class may have none.
        row_strata: The name of each row's stratum.
        stratum_key: The key of that name in a row: "stratum", unless the source has such a column.
            None without `by`.
        filtered: The `RowCounts` of the rows that failed `where`.
        excluded: For each stratum that lost rows to `exclude`, their `RowCounts`.
        by: The column of the strata, as it was given, or None.
        where: The conditions that every row meets.
        origins: The name, size and CRC-32 of each shard of the source.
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

    def __init__(self, rows: Rows, manifest: Manifest, inputs: Sequence[Path] = ()) -> None:
        """`inputs` are the files that it came from, besides its sources."""
        self._rows, self._manifest, self._inputs = rows, manifest, inputs

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Sample: ...
    def __getitem__(self, index: int | slice) -> Row | Sample:
        if isinstance(index, slice):
            manifest = replace(self._manifest, positions=self._manifest.positions[index])
            return Sample(self._rows.sliced(index), manifest, self._inputs)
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
    def labels(self) -> list[int | None]:
        """1 for each suspicious row, 0 for each normal one, and None for an unlabelled one."""
        return [None if verdict == UNLABELLED else verdict for verdict in self._rows.verdicts]

    @property
    def strata(self) -> dict[str, RowCounts]:
        return dict(self._manifest.coverage.strata)

    @property
    def stratum_key(self) -> str | None:
        return self._manifest.coverage.stratum_key

    @property
    def row_strata(self) -> list[str]:
        return list(map(str, self._rows.added(self.stratum_key))) if self.stratum_key else [WHOLE] * len(self)

    @property
    def filtered(self) -> RowCounts:
        return self._manifest.coverage.filtered

    @property
    def excluded(self) -> dict[str, RowCounts]:
        return dict(self._manifest.coverage.excluded)

    @property
    def by(self) -> str | None:
        return self._manifest.design.by

    @property
    def where(self) -> list[str]:
        return list(self._manifest.design.where)

    @property
    def origins(self) -> Sequence[Origin]:
        return self._manifest.sources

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
        return [*self._sources, *self._inputs]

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
            blinding = self.blinding(columns, max_chars)
            keys = ["id", *blinding.keys, *(["history"] if self._manifest.history else []), "input"]
            return saving.SampleFile(
                path, keys, map(blinding.record, self._rows, self.blind_ids, strict=True), blind=True
            )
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
        return list(map(self.blinding(columns, max_chars).case, self._rows, self.blind_ids, strict=True))

    def blinding(self, columns: Iterable[str] | None, max_chars: int | None) -> "Blinding":
        """What writes the `cases`, one row at a time."""
        # It needs numpy, which a plain sample does not wait for.
        from amlfast.cases.blinding import Blinding

        if max_chars is not None:
            max_chars = whole_number("max_chars", max_chars, 1)
        return Blinding(self._rows.examples(), columns, max_chars, self._manifest.coverage.chosen_by)

    def document(self) -> "document.Document":
        manifest, verdicts = self._manifest, self._rows.verdicts
        more = f" and {counted(len(manifest.sources) - 1, 'more shard')}" if len(manifest.sources) > 1 else ""
        checks = manifest.schema.name or counted(len(manifest.schema.fields), "declared column")
        facts = [
            ["Source", f"{manifest.sources[0].name}{more} (schema: {checks})"],
            ["Population", str(self.population)],
        ]
        if self.where:
            facts.append(["Where", f"{' and '.join(self.where)}, which leaves out {self.filtered}"])
        if self.excluded:
            facts.append(["Excluded", str(sum(self.excluded.values(), RowCounts()))])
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
            f"Sample of {counted(len(self), 'row')}: {RowCounts.of([*map(verdicts.count, CLASSES)])} "
            f"(seed {self.seed})",
            [
                document.Section("", [document.Table([], facts)]),
                *([self._strata_section()] if self.by is not None else []),
                document.Section(f"The first {counted(len(first), 'row')}", [rows], detail=True),
            ],
        )

    def _strata_section(self) -> Section:
        drawn = Counter(zip(self.row_strata, self._rows.verdicts, strict=True))
        classes = [POSITIVE, NEGATIVE, *([UNLABELLED] if self._manifest.design.unlabelled else [])]
        rows = [
            [shortened(name), *(f"{drawn[name, each]:,} of {counts.of_class(each):,}" for each in classes)]
            for name, counts in list(self.strata.items())[:_STRATA_SHOWN]
        ]
        table = document.Table(["Stratum", *(LABELS[each].title() for each in classes)], rows)
        some = f", the first {len(rows)} of {len(self.strata):,}" if len(rows) < len(self.strata) else ""
        return document.Section(f"Strata by {self.by}{some}", [table])
