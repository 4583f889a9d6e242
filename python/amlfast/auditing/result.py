"""`Audit`: the counts, and which of them are leaks."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from amlfast.auditing.sides import Side
from amlfast.reports.document import Block, Bullets, Document, Paragraph, Section, Table
from amlfast.reports.report import Report
from amlfast.scan.keys import GroupKey
from amlfast.wording import counted, listed, percent, shortened

Status = Literal["failed", "reported", "passed", "not checked"]

_TITLES = {
    "duplicate_rows": "Duplicate rows",
    "shared_groups": "Shared groups",
    "time_overlap": "Time overlap",
    "base_rate_shift": "Base rate",
}
_COLUMNS_SHOWN, _IDS_SHOWN = 14, 3
# A shift is called out if it is by this factor, and by this many standard errors.
_LARGE_SHIFT, _CLEAR_SHIFT = 1.25, 3


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    text: str

    @property
    def title(self) -> str:
        return _TITLES[self.check]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Audit(Report):
    train: Side
    test: Side
    # The kind of split, if it is known, and its manifest's summary, if there is one.
    by: str | None
    split: str | None
    # Test rows that equal some training row in all of `columns`, and how many of them are suspicious.
    duplicate_rows: int
    duplicate_positives: int
    columns: Sequence[str]
    # The columns that only one side has.
    ignored_columns: Sequence[str]
    key: GroupKey | None
    # Whether the split was meant to keep the groups of `key` apart.
    keeps_groups_apart: bool
    # Groups on both sides, and the test rows that belong to one. None if there is no key.
    shared_groups: int | None
    shared_group_rows: int | None
    # The training rows, and the test rows, whose key is missing. They belong to no group.
    keyless_rows: tuple[int, int]
    # Test rows that are no later than the last training row. None if there is no time column.
    time_overlap: int | None
    train_ends: str | int | float | None
    test_starts: str | int | float | None
    # For each of the three counts, its first test rows.
    examples: Mapping[str, Sequence[dict[str, Any]]]
    protected_paths: Sequence[Path]

    @property
    def base_rate_shift(self) -> float | None:
        """The test's base rate over the training rows'. None if either is unknown, or the latter zero."""
        known = self.train.base_rate and self.test.base_rate is not None
        return (self.test.base_rate or 0) / (self.train.base_rate or 1) if known else None

    @cached_property
    def findings(self) -> list[Finding]:
        found = (self._duplicates(), self._groups(), self._times(), self._rates())
        return [Finding(check, *each) for check, each in zip(_TITLES, found, strict=True)]

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "failed"]

    @property
    def ok(self) -> bool:
        """False for any duplicate, and for an overlap that the kind of split should have ruled out."""
        return not self.failures

    @property
    def summary(self) -> str:
        if self.failures:
            return f"Failed: {' and '.join(each.title.lower() for each in self.failures)}."
        return "Passed: no test row stands among the training rows."

    def _of_test(self, rows: int) -> str:
        return f"{rows:,} of {counted(self.test.rows, 'test row')} ({percent(rows / self.test.rows)})"

    def _implied(self, otherwise: str) -> str:
        if self.by is None:
            return f"The kind of split is not known. This is a leak if it was meant {otherwise}."
        kind = "stratified split" if self.by == "stratified" else f"split by {self.by}"
        return f"A {kind} allows that."

    def _duplicates(self) -> tuple[Status, str]:
        ignored = f" Only one side has {listed(self.ignored_columns, 5)}." * bool(self.ignored_columns)
        compared = f"in the {counted(len(self.columns), 'column')} compared.{ignored}"
        if not self.duplicate_rows:
            return "passed", f"No test row equals a training row {compared}"
        return "failed", (
            f"{self._of_test(self.duplicate_rows)}, {self.duplicate_positives:,} of them suspicious, equal a "
            f"training row {compared} A model can pass by memory. Oversampling before the split does "
            "this: split first, and resample the training rows alone. If the source repeats rows, "
            "drop the repeats or split by time."
        )

    def _groups(self) -> tuple[Status, str]:
        if self.key is None or self.shared_groups is None:
            return "not checked", "The schema names no accounts. Name the columns of a group as the key."
        (train, test), lack = (
            self.keyless_rows,
            f"The key is missing{' or is no number' * bool(self.key.cell)}",
        )
        if train == self.train.rows or test == self.test.rows:
            status: Status = "failed" if self.keeps_groups_apart else "not checked"
            return status, f"{lack} in every {'test' if test == self.test.rows else 'training'} row."
        left_out = f" {lack} in {counted(train + test, 'row')}, left out here." * bool(train + test)
        if not self.shared_groups:
            return "passed", f"No {self.key} is on both sides.{left_out}"
        text = (
            f"The same {self.key} is on both sides in {counted(self.shared_groups, 'case')}, which touch "
            f"{self._of_test(self.shared_group_rows or 0)}.{left_out}"
        )
        if self.keeps_groups_apart:
            return "failed", f"{text} A split by {self.by} must keep them apart."
        if self.by in ("group", "space"):
            return "reported", f"{text} The split kept another key apart."
        return "reported", f"{text} {self._implied('to test on unseen groups')}"

    def _times(self) -> tuple[Status, str]:
        if self.time_overlap is None:
            return "not checked", "The schema names no time column."
        edges = f"Training ends at {self.train_ends} and the test starts at {self.test_starts}"
        if not self.time_overlap:
            return "passed", f"{edges}."
        text = f"{edges}. No later than that end: {self._of_test(self.time_overlap)}."
        if self.by == "time":
            return "failed", f"{text} A split by time must test on later rows only."
        return "reported", f"{text} {self._implied('to test on the future')}"

    def _rates(self) -> tuple[Status, str]:
        before, after, shift = self.train.base_rate, self.test.base_rate, self.base_rate_shift
        if before is None or after is None:
            return "not checked", "One side has no labelled rows."
        text = f"{percent(before)} in training and {percent(after)} in the test"
        text += "." if shift is None else f", a factor of {shift:.3g}."
        if self.test.rebalanced:
            return (
                "reported",
                f"{text} The test rows were rebalanced, so precision on them is not the real one.",
            )
        if self.train.rebalanced:
            return (
                "reported",
                f"{text} The training rows were rebalanced, so choose a threshold on other rows.",
            )
        if not (before and after):
            return "reported", f"{text} One side has no suspicious row."
        error = math.sqrt((1 / before - 1) / self.train.scanned + (1 / after - 1) / self.test.scanned)
        if abs(math.log(after / before)) > max(math.log(_LARGE_SHIFT), _CLEAR_SHIFT * error):
            return (
                "reported",
                f"{text} That is more than chance: precision and thresholds will not carry over.",
            )
        return "passed", text

    def to_dict(self) -> dict[str, Any]:
        names = (
            *("duplicate_rows", "duplicate_positives", "shared_groups", "shared_group_rows"),
            *("time_overlap", "train_ends", "test_starts", "base_rate_shift", "by", "split"),
        )
        return {
            "report": "audit",
            "ok": self.ok,
            "summary": self.summary,
            "findings": [{"title": finding.title, **asdict(finding)} for finding in self.findings],
            **{name: getattr(self, name) for name in names},
            "keyless_rows": dict(zip(("train", "test"), self.keyless_rows, strict=True)),
            "key": self.key and list(self.key.names),
            "cell": self.key and self.key.cell,
            "columns": list(self.columns),
            "ignored_columns": list(self.ignored_columns),
            "train": asdict(self.train),
            "test": asdict(self.test),
            "examples": copy.deepcopy(dict(self.examples)),
        }

    def document(self) -> Document:
        def line(finding: Finding) -> str:
            ids = [str(example["test_id"]) for example in self.examples.get(finding.check, ())[:_IDS_SHOWN]]
            where = f" See test {'row' if len(ids) == 1 else 'rows'} {', '.join(ids)}."
            return f"{finding.title}, {finding.status}: {finding.text}{where * (finding.status == 'failed')}"

        sides = [
            [title, side.name, f"{side.rows:,}", f"{side.positives:,}"]
            for title, side in (("Train", self.train), ("Test", self.test))
        ]
        blocks: list[Block] = [
            Paragraph(self.summary, prominent=True),
            Bullets([line(finding) for finding in self.findings]),
            Table(
                ["Side", "Source", "Rows", "Suspicious"],
                sides,
                caption=f"Split {self.split}" * bool(self.split),
            ),
        ]
        tables = [_examples(_TITLES[check], rows) for check, rows in self.examples.items() if rows]
        return Document(
            f"Audit of {self.train.name} against {self.test.name}",
            [Section("", blocks), *([Section("Examples", tables, detail=True)] if tables else [])],
        )


def _examples(title: str, examples: Sequence[dict[str, Any]]) -> Table:
    ids = {"test_id": "Test row", "train_id": "Training row"}
    ids = {key: name for key, name in ids.items() if key in examples[0]}
    if "group" in examples[0]:
        names, cells = ["Group"], [[", ".join(map(shortened, each["group"].values()))] for each in examples]
    else:
        names = list(examples[0]["row"])[:_COLUMNS_SHOWN]
        cells = [[shortened(each["row"][name]) for name in names] for each in examples]
    rows = [[*(str(each[key]) for key in ids), *texts] for each, texts in zip(examples, cells, strict=True)]
    return Table([*ids.values(), *names], rows, caption=f"{title}: the first in the test")
