"""What the counts of an audit mean: which of them are leaks, in words."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from amlfast.auditing.sides import AuditSide
from amlfast.messages import Message
from amlfast.scan.keys import GroupKey
from amlfast.wording import counted, listed, percent

Status = Literal["failed", "reported", "passed", "not checked"]

TITLES = {
    "duplicate_rows": "Duplicate rows",
    "shared_groups": "Shared groups",
    "time_overlap": "Time overlap",
    "base_rate_shift": "Base rate",
}
# A shift is called out if it is by this factor, and by this many standard errors.
_LARGE_SHIFT, _CLEAR_SHIFT = 1.25, 3


@dataclass(frozen=True)
class AuditFinding:
    """The outcome of one check of an audit.

    Attributes:
        check: "duplicate_rows", "shared_groups", "time_overlap" or "base_rate_shift".
        status: "passed", "failed", "not checked", or "reported" for what is no leak by itself.
        text: What was found.

    Example:
        for finding in amlfast.audit("train.csv", "test.csv").findings:
            print(finding.title, finding.status, finding.text)
    """

    check: str
    status: Status
    text: str

    @property
    def title(self) -> str:
        """The check's name in a report."""
        return TITLES[self.check]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class AuditCounts:
    """What an audit counted.

    Attributes:
        train: The training rows.
        test: The test rows.
        by: The kind of split, if it is known.
        split: The summary in the split's manifest, if there is one.
        duplicate_rows: The test rows that equal some training row in all of `columns`.
        duplicate_positives: How many of them are suspicious.
        lookalike_rows: Further test rows that equal a training row but for an id or a date, as often
            as training rows equal each other. They are not taken for copies.
        columns: The columns in which rows were compared.
        differing_columns: The row numbers, ids and load dates that hid duplicates, and were left out.
        ignored_columns: The columns that only one side has.
        incomparable_columns: The lists, structs, durations and bytes that the other side stores in another
            type. They were left out.
        rounded_columns: The numbers and times that the sides store in different types. They were compared
            at the precision of the narrower.
        key: What names a row's group. None if nothing does.
        keeps_groups_apart: Whether a group on both sides fails the audit.
        shared_groups: The groups on both sides. None without a key.
        shared_group_rows: The test rows that belong to one of them.
        keyless_rows: The training rows, and the test rows, whose key is missing. They are in no group.
        time_overlap: The test rows that are no later than the last training row. None without a time.
        train_ends: The time of the last training row.
        test_starts: The time of the first test row.
        examples: For each of the three counts, its first ten test rows.
    """

    train: AuditSide
    test: AuditSide
    by: str | None
    split: str | None
    duplicate_rows: int
    duplicate_positives: int
    lookalike_rows: int
    columns: list[str]
    differing_columns: list[str]
    ignored_columns: list[str]
    incomparable_columns: list[str]
    rounded_columns: list[str]
    key: GroupKey | None
    keeps_groups_apart: bool
    shared_groups: int | None
    shared_group_rows: int | None
    keyless_rows: tuple[int, int]
    time_overlap: int | None
    train_ends: str | int | float | None
    test_starts: str | int | float | None
    examples: dict[str, list[dict[str, Any]]]

    @property
    def base_rate_shift(self) -> float | None:
        """The test's base rate over the training rows'. None if either is unknown, or the latter zero."""
        if not self.train.base_rate or self.test.base_rate is None:
            return None
        return self.test.base_rate / self.train.base_rate

    @property
    def findings(self) -> list[AuditFinding]:
        """Each check, with its outcome."""
        found = (_duplicates(self), _groups(self), _times(self), _rates(self))
        return [AuditFinding(check, *each) for check, each in zip(TITLES, found, strict=True)]

    @property
    def failures(self) -> list[AuditFinding]:
        """The checks that found a leak."""
        return [finding for finding in self.findings if finding.status == "failed"]

    @property
    def ok(self) -> bool:
        """Whether no check found a leak."""
        return not self.failures

    @property
    def summary(self) -> str:
        """One line: the checks that failed, or else those that passed and those that did not run."""
        *leak_checks, _ = self.findings

        def titles(status: Status) -> str:
            return " and ".join(each.title.lower() for each in leak_checks if each.status == status)

        if self.failures:
            return f"Failed: {titles('failed')}."
        heads: dict[Status, str] = {
            "passed": "Passed the check for",
            "reported": "Found but allowed:",
            "not checked": "Not checked:",
        }
        return " ".join(f"{head} {titles(status)}." for status, head in heads.items() if titles(status))


def _of_test(found: AuditCounts, rows: int) -> str:
    return f"{rows:,} of {counted(found.test.rows, 'test row')} ({percent(rows / found.test.rows)})"


def _allowed(by: str) -> str:
    return "A stratified split allows that." if by == "stratified" else f"A split by {by} allows that."


def _in_two_types(columns: list[str]) -> str:
    return f"{listed(columns, 5)}, whose two types cannot be compared. Save both sides with the same types."


def _duplicates(found: AuditCounts) -> tuple[Status, str]:
    compared = f"in the {counted(len(found.columns), 'column')} compared."
    if found.differing_columns:
        compared += f" They differ at most in {listed(found.differing_columns, 5)}."
    if found.ignored_columns:
        compared += f" Only one side has {listed(found.ignored_columns, 5)}."
    if found.rounded_columns:
        compared += f" Compared at the narrower of two types: {listed(found.rounded_columns, 5)}."
    if found.incomparable_columns:
        compared += f" Left out: {_in_two_types(found.incomparable_columns)}"
    if found.duplicate_rows:
        return "failed", (
            f"{_of_test(found, found.duplicate_rows)}, {found.duplicate_positives:,} of them suspicious, "
            f"equal a training row {compared} A model can pass by memory. Oversampling before the split "
            "does this: split first, and resample the training rows alone. If the source repeats rows, "
            "drop the repeats or split by time."
        )
    text = f"No test row equals a training row {compared}"
    if found.lookalike_rows:
        text += (
            f" But for ids and dates, {_of_test(found, found.lookalike_rows)} do. The training rows "
            "repeat each other often enough to explain that."
        )
    return "passed", text


def _groups(found: AuditCounts) -> tuple[Status, str]:
    if found.key is None or found.shared_groups is None:
        return "not checked", str(Message("The schema names no accounts. Name a group's columns as {key}."))
    train, test = found.keyless_rows
    if train == found.train.rows or test == found.test.rows:
        text = f"{found.key.lacking} in every {'test' if test == found.test.rows else 'training'} row."
        return "failed" if found.keeps_groups_apart else "not checked", text
    left_out = (
        f" {found.key.lacking} in {counted(train + test, 'row')}, left out here." if train + test else ""
    )
    unlike = [name for name in found.incomparable_columns if name in found.key.columns]
    if unlike and not found.shared_groups:
        return "failed" if found.keeps_groups_apart else "not checked", f"The key has {_in_two_types(unlike)}"
    if not found.shared_groups:
        return "passed", f"No {found.key} is on both sides.{left_out}"
    text = (
        f"The same {found.key} is on both sides in {counted(found.shared_groups, 'case')}, which touch "
        f"{_of_test(found, found.shared_group_rows or 0)}.{left_out}"
    )
    if found.keeps_groups_apart:
        return "failed", f"{text} A test on unseen groups must keep them apart."
    if found.by:
        return "reported", f"{text} {_allowed(found.by)}"
    return "reported", f"{text} That is a leak if the split was meant to test on unseen groups."


def _times(found: AuditCounts) -> tuple[Status, str]:
    if found.time_overlap is None:
        return "not checked", str(Message("No column is known as the time. If one is, name it as {time}."))
    edges = f"Training ends at {found.train_ends} and the test starts at {found.test_starts}."
    if not found.time_overlap:
        return "passed", edges
    if found.test_starts == found.train_ends:
        return "reported", (
            f"{edges} No test row is earlier, but {_of_test(found, found.time_overlap)} have that very "
            "time, so the times cannot show that they came after the training rows. To rule that out, cut "
            "between two times."
        )
    text = f"{edges} No later than that end: {_of_test(found, found.time_overlap)}."
    if found.by is None:
        advice = Message(
            'Split by time. If the overlap is meant, say so with {by:"stratified"} or {by:"group"}.'
        )
        return "failed", f"{text} A model may have learnt from the future. {advice}"
    if found.by == "time":
        return "failed", f"{text} A split by time must test on later rows only."
    return "reported", f"{text} {_allowed(found.by)}"


def _rates(found: AuditCounts) -> tuple[Status, str]:
    train, test, shift = found.train, found.test, found.base_rate_shift
    if train.base_rate is None or test.base_rate is None:
        return "not checked", "One side has no labelled rows."
    text = f"{percent(train.base_rate)} in training and {percent(test.base_rate)} in the test"
    text += "." if shift is None else f", a factor of {shift:.3g}."
    if test.rebalanced:
        return "reported", f"{text} The test rows were rebalanced, so precision on them is not the real one."
    if train.rebalanced:
        return "reported", f"{text} The training rows were rebalanced, so choose a threshold on other rows."
    if not shift:
        return "reported", f"{text} One side has no suspicious row."
    error = math.sqrt((1 / train.base_rate - 1) / train.scanned + (1 / test.base_rate - 1) / test.scanned)
    if abs(math.log(shift)) > max(math.log(_LARGE_SHIFT), _CLEAR_SHIFT * error):
        return "reported", f"{text} That is more than chance: precision and thresholds will not carry over."
    return "passed", text
