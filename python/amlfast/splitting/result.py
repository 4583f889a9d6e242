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
from amlfast.scan.origins import Origin, origin_dict, shown_name, shown_source
from amlfast.scan.rejects import Rejects
from amlfast.scan.result import Population
from amlfast.schemas.sidecar import FORMAT_VERSION, MANIFEST_NAME
from amlfast.splitting.placement import TimeRange
from amlfast.version import __version__
from amlfast.wording import counted, listed, percent

_SOURCES_SHOWN = 20


@dataclass(frozen=True)
class ClassCounts:
    """How many rows of each class there are.

    Attributes:
        negatives: The normal rows.
        positives: The suspicious rows.
        unlabelled: The rows of neither class.
        rows: All of them.

    Example:
        print(amlfast.split("transactions.csv", "parts", gap="1d").gaps[0].positives)
    """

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
class SplitPart(ClassCounts):
    """One file of a split, counted as it was written. It can stand wherever a path can.

    Attributes:
        path: The file.
        name: "train", "validation" or "test", or "fold_1" and so on.
        wanted_share: The share that was asked for. With named cuts it is `share`.
        share: Its share of the rows in all parts, before any resampling.
        before_balancing: Its rows before resampling. None if it was not resampled.
        rebalanced: Whether resampling, in this split or an earlier one, has changed its class ratio.
        base_rate: The suspicious share of its labelled rows. None if it is rebalanced.
        period: In a split by time, its first and last time.
        bytes: The file's size.
        crc32: The CRC-32 of its content.

    Example:
        test = amlfast.split("transactions.csv", "parts")["test"]
        print(test.period, amlfast.sample(test, 42))
    """

    path: Path
    wanted_share: float
    share: float
    before_balancing: ClassCounts | None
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
    """The parts of a split, and how they were made. As JSON it is the manifest.

    Attributes:
        folder: The folder that holds the parts.
        manifest_path: The manifest in it.
        parts: Each part by its name. `split["train"]` gives one too.
        by: The kind of split.
        by_default: Whether that kind was not asked for.
        key: What names the groups that were kept apart.
        folds: The count of folds, if the parts are folds.
        time: The columns that gave a row's time, in a split by time.
        at: The named times at which the parts after the first begin.
        gap: The time that was left out before each part after the first.
        gaps: The rows in each of those gaps, which are in no part.
        seed: The seed.
        balance_train: How the training rows were resampled.
        summary: The split in one line.
        why: What this kind of split ensures, and what it does not.
        notes: What a reader of the parts must not overlook, such as a part with no positives.
        source: The source's name.
        sources: The name, size and CRC-32 of each of its shards.
        population: The counts of the whole source.
        rejects: Its rows that failed a check.
        options: The reading options that were given.
        reading: The reading options under which the parts give the values that the source did.
        created: When it was made, in UTC.

    Example:
        parts = amlfast.split("transactions.csv", "parts")
        print(parts["train"].rows, parts.class_weights, parts.notes)
    """

    folder: Path
    parts: Mapping[str, SplitPart]
    by: str
    by_default: bool
    key: GroupKey | None
    folds: int | None
    time: Sequence[str]
    at: Sequence[str | int | float]
    gap: str | None
    gaps: Sequence[ClassCounts]
    seed: int
    balance_train: str | None
    notes: Sequence[str]
    source: str
    sources: Sequence[Origin]
    population: Population
    rejects: Rejects
    options: Mapping[str, Any]
    reading: Mapping[str, Any]
    created: str
    protected_paths: Sequence[Path]

    def __getitem__(self, name: str) -> SplitPart:
        return self.parts[name]

    @property
    def manifest_path(self) -> Path:
        return self.folder / MANIFEST_NAME

    @property
    def class_weights(self) -> dict[int, float] | None:
        """For the training part as it was written. Folds have no one training part, and give None."""
        return None if self.folds else self.parts["train"].class_weights

    @property
    def summary(self) -> str:
        how = {"time": "by time", "stratified": "stratified by class"}.get(self.by, f"by {self.key}")
        shares = "/".join(f"{part.wanted_share * 100:.3g}" for part in self.parts.values())
        words = [how, f"{self.folds} folds" if self.folds else shares]
        if self.at:
            words[1] = f"cut at {' and '.join(map(str, self.at))}"
        if self.gap:
            words.append(f"gap {self.gap}")
        if self.balance_train:
            words.append(f"training rows {self.balance_train}d")
        if self.by != "time" or self.balance_train:
            words.append(f"seed {self.seed}")
        return ", ".join(words)

    @property
    def why(self) -> list[str]:
        if self.by == "time":
            reasons = [
                "Every row of a part is later than every row of the parts before it, so a model is tested "
                f"on what it will meet: the future. Rows with the same {listed(self.time)} are "
                "in the same part."
            ]
            if self.folds:
                reasons.append(
                    "For walk-forward validation, train on the folds before the one that is scored."
                )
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
            reasons.append(f"This kind of split is the default where there is {has} time column.")
        if self.balance_train:
            done = (
                "commoner class were dropped"
                if self.balance_train == "undersample"
                else "rarer class were repeated"
            )
            reasons.append(
                f"After the split, training rows of the {done} until the classes were equal. Nothing was "
                "synthesised, and the other parts keep the true ratio. The training part has no known "
                "base rate, and needs no class weights."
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
            "at": list(self.at) or None,
            "gap": self.gap,
            "gaps": [asdict(each) for each in self.gaps],
            "seed": self.seed,
            "balance_train": self.balance_train,
            "class_weights": None if self.folds else self.parts["train"].to_dict()["class_weights"],
            "parts": [part.to_dict() for part in self.parts.values()],
            "options": dict(self.options),
            **shown_source({"sources": [origin_dict(origin, self.folder) for origin in self.sources]}),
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
                    f"Balanced class weights for {self['train'].path.name}: {weights[0]:.4g} for normal "
                    f"rows and {weights[1]:.4g} for suspicious ones."
                )
            )
        files = [(shown_name(each.name), each.bytes, each.crc32) for each in self.sources[:_SOURCES_SHOWN]]
        files += [(part.path.name, part.bytes, part.crc32) for part in self.parts.values()]
        return Document(
            f"Split of {shown_name(self.source)}",
            [
                Section("", blocks),
                Section("Why", [Bullets(self.why)]),
                Section(
                    "Source and files",
                    [
                        Paragraph(f"{shown_name(self.source)}: {self.population}."),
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
        def line(name: str, counts: ClassCounts, part: SplitPart | None) -> dict[str, str]:
            """`part` is None for the rows as resampling left them."""
            labelled = counts.positives + counts.negatives
            period = part.period if part and part.period else ("", "")
            return {
                "Part": name,
                "Rows": f"{counts.rows:,}",
                "Share": f"{part.share:.1%}" if part else "",
                "Suspicious": f"{counts.positives:,}",
                "Rate": percent(counts.positives / labelled) if labelled else "",
                "Unlabelled": f"{counts.unlabelled:,}" if self.population.unlabelled else "",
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
