"""The base of every result that can be printed, shown in a notebook and saved."""

import abc
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.outputs.atomic import atomic_files
from amlfast.outputs.rule import Output, StrPath
from amlfast.reports.document import Document, Paragraph, Section
from amlfast.reports.markdown import to_markdown
from amlfast.reports.masking import masked
from amlfast.reports.shown import Shown
from amlfast.wording import quoted

_WRITERS = {".html": "to_html", ".htm": "to_html", ".md": "to_markdown", ".json": "to_json"}
_MASKED = Message(
    "Accounts are shown by their last four characters, and personal or undeclared text is hidden. "
    "To show them, save the report with {identifiers:True}."
)


def report_output(path: StrPath, kind: str = "report") -> Output:
    if Path(path).suffix.lower() not in _WRITERS:
        raise OptionError(
            f"Cannot save a report as {quoted(Path(path).name)}. End it in .html, .md or .json."
        )
    return Output(path, kind)


def save_report(report: Report, paths: Sequence[StrPath], identifiers: bool, overwrite: bool) -> None:
    """Write `report` to all of `paths`, or to none."""
    outputs = [report_output(path, f"report/{type(report).__name__}") for path in paths]
    texts = [getattr(report, _WRITERS[Path(path).suffix.lower()])(identifiers=identifiers) for path in paths]
    with atomic_files(outputs, report.protected_paths, overwrite) as files:
        for file, text in zip(files, texts, strict=True):
            file.write(text.encode())


class Report(Shown):
    """A subclass gives `document` and `to_dict`. If it is a dataclass, it needs `repr=False`.

    Attributes:
        protected_paths: The inputs of this result, which `save` will not replace.
    """

    protected_paths: Sequence[StrPath] = ()

    @abc.abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that JSON can hold."""

    def to_json(self, *, identifiers: bool = False) -> str:
        """`to_dict` as JSON, masked as `save` masks it."""
        with masked(not identifiers):
            return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"

    def to_markdown(self, *, identifiers: bool = False) -> str:
        """The report without its plots, masked as `save` masks it."""
        return to_markdown(self._to_pass_on(identifiers))

    def to_html(self, *, identifiers: bool = False) -> str:
        """One page that needs no other file, masked as `save` masks it."""
        from amlfast.reports.html import to_page

        return to_page(self._to_pass_on(identifiers))

    def _to_pass_on(self, identifiers: bool) -> Document:
        with masked(not identifiers) as masking:
            document = self.document()
        if not masking.used:
            return document
        return replace(document, sections=[*document.sections, Section("", [Paragraph(str(_MASKED))])])

    def save(self, path: StrPath, *, identifiers: bool = False, overwrite: bool = False) -> None:
        """Write the report, whole or not at all.

        Args:
            path: A file that ends in .html, .md or .json.
            identifiers: Show whole accounts, and personal and undeclared text. By default they are masked.
            overwrite: Replace a file that is not an unchanged report of the same kind.
        """
        save_report(self, [path], identifiers, overwrite)
