"""`Split`: what was done and why. As JSON it is the manifest."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.reports.document import Block, Bullets, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scan.keys import GroupKey
from amlfast.scan.origins import Origin, origin_dict
from amlfast.scan.rejects import Rejects
from amlfast.scan.result import Population
from amlfast.schemas.sidecar import FORMAT_VERSION, MANIFEST_NAME
from amlfast.splitting.placement import TimeRange
from amlfast.version import __version__
from amlfast.wording import counted, percent

_SOURCES_SHOWN = 20


@dataclass(frozen=True)
class Counts:
    negatives: int
    positives: int
    unlabelled: int

    @property
    def rows(self) -> int:
        return self.negatives + self.positives + self.unlabelled

    @property
    def class_weights(self) -> dict[int, float] | None:
        """scikit-learn's "balanced" weights, for its `class_weight=`. None unless both classes occur."""
        sizes = (self.negatives, self.positives)
        return {label: sum(sizes) / (2 * size) for label, size in enumerate(sizes)} if all(sizes) else None

    def to_dict(self) -> dict[str, Any]:
        weights = self.class_weights
        return {
            **{name: getattr(self, name) for name in ("rows", "positives", "negatives", "unlabelled")},
            "class_weights": weights and {str(label): weight for label, weight in weights.items()},
        }


@dataclass(frozen=True)
class Part(Counts):
    """One file, counted as it was written. It can stand wherever a path can."""

    path: Path
    wanted_share: float
    # Its share of the rows, before any resampling.
    share: float
    before_balancing: Counts | None
    # Whether resampling, in this split or an earlier one, has changed its class ratio.
    rebalanced: bool
    period: TimeRange | None
    bytes: int
    crc32: str

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def base_rate(self) -> float | None:
        labelled = self.positives + self.negatives
        return self.positives / labelled if labelled and not self.rebalanced else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.path.name,
            **super().to_dict(),
            "base_rate": self.base_rate,
            "wanted_share": self.wanted_share,
            "share": self.share,
            "period": self.period and dict(zip(("first", "last"), self.period, strict=True)),
            "rebalanced": self.rebalanced,
            "before_balancing": self.before_balancing and self.before_balancing.to_dict(),
            "bytes": self.bytes,
            "crc32": self.crc32,
        }


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Split(Report):
    folder: Path
    # By name: "train", "validation" and "test", or "fold_1" and so on.
    parts: Mapping[str, Part]
    by: str
    by_default: bool
    key: GroupKey | None
    folds: int | None
    seed: int
    balance_train: str | None
    # What a reader of the parts must not overlook, such as a part with no positives.
    notes: Sequence[str]
    source: str
    sources: Sequence[Origin]
    population: Population
    rejects: Rejects
    options: Mapping[str, Any]
    # The reading options under which the parts give the values that the source did.
    reading: Mapping[str, Any]
    created: str
    protected_paths: Sequence[Path]

    def __getitem__(self, name: str) -> Part:
        return self.parts[name]

    @property
    def manifest_path(self) -> Path:
        return self.folder / MANIFEST_NAME

    @property
    def class_weights(self) -> dict[int, float] | None:
        """For train.csv as it was written. Folds have no one training part, and give None."""
        return None if self.folds else self.parts["train"].class_weights

    @property
    def summary(self) -> str:
        how = {"time": "by time", "stratified": "stratified by class"}.get(self.by, f"by {self.key}")
        shares = "/".join(f"{part.wanted_share * 100:.3g}" for part in self.parts.values())
        seeded = self.by != "time" or self.balance_train
        return (
            f"{how}, {f'{self.folds} folds' if self.folds else shares}"
            + f", training rows {self.balance_train}d" * bool(self.balance_train)
            + f", seed {self.seed}" * bool(seeded)
        )

    @property
    def why(self) -> list[str]:
        if self.by == "time":
            reasons = [
                "Every row of a part is later than every row of the parts before it, so a model is tested "
                "on what it will meet: the future. Rows with the same time are in the same part."
                + " For walk-forward validation, train on the folds before the one that is scored."
                * bool(self.folds)
            ]
        elif self.by == "stratified":
            reasons = [
                "Each class was dealt out at random, in shares that are exact to a row. That suits "
                "independent rows: the same accounts and periods stand in every part."
            ]
        else:
            reasons = [
                f"No {self.key} is in two parts, so a model is tested on ones that it has never seen. "
                "The parts cover the same period, and their class ratios were left to chance."
            ]
        if self.by_default:
            has = "a" if self.by == "time" else "no"
            reasons.append(f"This kind of split is the default where the schema names {has} time column.")
        if self.balance_train:
            done = (
                "commoner class were dropped"
                if self.balance_train == "undersample"
                else "rarer class were repeated"
            )
            reasons.append(
                f"After the split, training rows of the {done} until the classes were equal. Nothing was "
                "synthesised, and the other parts keep the true ratio. train.csv has no known base rate, "
                "and needs no class weights."
            )
        return reasons

    def to_dict(self) -> dict[str, Any]:
        return {
            "report": "split",
            "amlfast_version": __version__,
            "format_version": FORMAT_VERSION,
            "created": self.created,
            "summary": self.summary,
            "why": self.why,
            "notes": list(self.notes),
            "by": self.by,
            "key": self.key and list(self.key.names),
            "cell": self.key and self.key.cell,
            "folds": self.folds,
            "seed": self.seed,
            "balance_train": self.balance_train,
            "class_weights": None if self.folds else self.parts["train"].to_dict()["class_weights"],
            "parts": [part.to_dict() for part in self.parts.values()],
            "options": dict(self.options),
            "sources": [origin_dict(origin, self.folder) for origin in self.sources],
            "population": asdict(self.population),
            "rejects": self.rejects.causes(),
            "reading": copy.deepcopy(dict(self.reading)),
        }

    def document(self) -> Document:
        rows = sum((part.before_balancing or part).rows for part in self.parts.values())
        blocks: list[Block] = [
            Paragraph(
                f"Split {counted(rows, 'row')} into {self.folder.name}/: {self.summary}.", prominent=True
            ),
            *([Bullets(self.notes)] if self.notes else []),
            self._table(),
        ]
        if (weights := self.class_weights) and not self.balance_train:
            blocks.append(
                Paragraph(
                    f"Balanced class weights for train.csv: {weights[0]:.4g} for normal rows and "
                    f"{weights[1]:.4g} for suspicious ones."
                )
            )
        files = [(each.name, each.bytes, each.crc32) for each in self.sources[:_SOURCES_SHOWN]]
        files += [(part.path.name, part.bytes, part.crc32) for part in self.parts.values()]
        return Document(
            f"Split of {self.source}",
            [
                Section("", blocks),
                Section("Why", [Bullets(self.why)]),
                Section(
                    "Source and files",
                    [
                        Paragraph(f"{self.source}: {self.population}."),
                        Table(
                            ["File", "Bytes", "CRC-32"],
                            [[name, f"{size:,}", crc] for name, size, crc in files],
                        ),
                    ],
                    detail=True,
                ),
            ],
        )

    def _table(self) -> Table:
        def line(name: str, counts: Counts, part: Part | None) -> dict[str, str]:
            """`part` is None for the rows as resampling left them."""
            labelled = counts.positives + counts.negatives
            period = part.period if part and part.period else ("", "")
            return {
                "Part": name,
                "Rows": f"{counts.rows:,}",
                "Share": f"{part.share:.1%}" if part else "",
                "Suspicious": f"{counts.positives:,}",
                "Rate": percent(counts.positives / labelled) if labelled else "",
                "Unlabelled": f"{counts.unlabelled:,}" * bool(self.population.unlabelled),
                "First": str(period[0]),
                "Last": str(period[1]),
            }

        lines = []
        for part in self.parts.values():
            if part.before_balancing:
                lines.append(line("train, as split", part.before_balancing, part))
            lines.append(line(part.path.name, part, None if part.before_balancing else part))
        header = [name for name in lines[0] if any(each[name] for each in lines)]
        return Table(header, [[each[name] for name in header] for each in lines])
