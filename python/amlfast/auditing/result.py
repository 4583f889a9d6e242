"""`Audit`: the counts and findings as a report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amlfast.auditing.findings import TITLES, AuditCounts, AuditFinding
from amlfast.reports.document import Block, Bullets, Document, Paragraph, Section, Table
from amlfast.reports.masking import Mask, account, public
from amlfast.reports.report import Report
from amlfast.scan.origins import shown_name, shown_source
from amlfast.schemas.cards import without_cards
from amlfast.schemas.privacy import mask_of
from amlfast.schemas.schema import Schema
from amlfast.wording import shortened

_COLUMNS_SHOWN, _IDS_SHOWN = 14, 3


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Audit(Report, AuditCounts):
    """What two sets of rows have in common, and which of it is a leak.

    Example:
        result = amlfast.audit("train.csv", "test.csv")
        print(result.ok, result.duplicate_rows, result.time_overlap)
        result.save("audit.html")
    """

    protected_paths: Sequence[Path]
    _schema: Schema

    def _mask(self, column: str) -> Mask:
        """Whatever names a group stands for someone, as an account does."""
        mask = mask_of(self._schema, column)
        return (
            account if mask in (public, without_cards) and self.key and column in self.key.columns else mask
        )

    def _examples_as_shown(self) -> dict[str, list[dict[str, Any]]]:
        def shown(entry: int | dict[str, object]) -> object:
            """A row's id, or some of its cells."""
            if isinstance(entry, int):
                return entry
            return {key: self._mask(key)(value) for key, value in entry.items()}

        def example(entries: dict[str, Any]) -> dict[str, Any]:
            return {name: shown(entry) for name, entry in entries.items()}

        return {check: list(map(example, examples)) for check, examples in self.examples.items()}

    def to_dict(self) -> dict[str, Any]:
        names = (
            *(
                "duplicate_rows",
                "duplicate_positives",
                "lookalike_rows",
                "shared_groups",
                "shared_group_rows",
            ),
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
            "differing_columns": list(self.differing_columns),
            "ignored_columns": list(self.ignored_columns),
            "incomparable_columns": list(self.incomparable_columns),
            "rounded_columns": list(self.rounded_columns),
            "train": shown_source(asdict(self.train)),
            "test": shown_source(asdict(self.test)),
            "examples": self._examples_as_shown(),
        }

    def document(self) -> Document:
        def line(finding: AuditFinding) -> str:
            ids = [str(example["test_id"]) for example in self.examples.get(finding.check, ())[:_IDS_SHOWN]]
            text = f"{finding.title}, {finding.status}: {finding.text}"
            if finding.status == "failed" and ids:
                text += f" See test {'row' if len(ids) == 1 else 'rows'} {', '.join(ids)}."
            return text

        sides = [
            [title, shown_name(side.name), f"{side.rows:,}", f"{side.positives:,}"]
            for title, side in (("Train", self.train), ("Test", self.test))
        ]
        blocks: list[Block] = [
            Paragraph(self.summary, prominent=True),
            Bullets([line(finding) for finding in self.findings]),
            Table(
                ["Side", "Source", "Rows", "Suspicious"],
                sides,
                caption=f"Split {self.split}" if self.split else "",
            ),
        ]
        tables = [_examples(TITLES[check], rows) for check, rows in self._examples_as_shown().items() if rows]
        return Document(
            f"Audit of {shown_name(self.train.name)} against {shown_name(self.test.name)}",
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
