"""The base of every result that can be printed, shown in a notebook and saved."""

import abc
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from amlfast.errors import OptionError
from amlfast.outputs.atomic import StrPath, atomic_file, check_target
from amlfast.reports.markdown import to_markdown
from amlfast.reports.shown import Shown
from amlfast.wording import quoted

_WRITERS = {".html": "to_html", ".htm": "to_html", ".md": "to_markdown", ".json": "to_json"}


def check_report_path(path: StrPath, protect: Sequence[StrPath] = ()) -> None:
    """Refuse now what `Report.save` would refuse after the work is done."""
    if (writer := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise OptionError(
            f"Cannot save a report as {quoted(Path(path).name)}. End it in .html, .md or .json."
        )
    check_target(path, protect, rb'\s*\{\s*"report"' * (writer == "to_json"))


class Report(Shown):
    """A subclass gives `document` and `to_dict`. If it is a dataclass, it needs `repr=False`.

    Attributes:
        protected_paths: The inputs of this result, which `save` will not replace.
    """

    protected_paths: Sequence[StrPath] = ()

    @abc.abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that JSON can hold."""

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"

    def to_markdown(self) -> str:
        return to_markdown(self.document())

    def to_html(self) -> str:
        """One page that needs no other file."""
        from amlfast.reports.html import to_page

        return to_page(self.document())

    def save(self, path: StrPath) -> None:
        """Write the report as .html, .md or .json, by the ending of `path`."""
        check_report_path(path, self.protected_paths)
        text: str = getattr(self, _WRITERS[Path(path).suffix.lower()])()
        with atomic_file(path, self.protected_paths) as file:
            file.write(text.encode())
