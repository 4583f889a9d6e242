"""The base of every result that can be printed, or shown in a notebook."""

import abc
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from amlfast.reports.document import Document


class Shown(abc.ABC):
    """A subclass gives `document`. If it is a dataclass, it needs `repr=False`.

    The renderers are imported on first use, since `sample` should not wait for them.
    """

    @abc.abstractmethod
    def document(self) -> Document:
        """The result as a person reads it."""

    def __repr__(self) -> str:
        from amlfast.reports.text import to_text

        return to_text(self.document())

    def _repr_html_(self) -> str:
        from amlfast.reports.html import to_fragment

        return to_fragment(self.document())
