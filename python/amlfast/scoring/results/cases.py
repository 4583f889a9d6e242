"""The case behind a mistake, and whether a report that is passed on may show it and the reply to it."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from amlfast.cases.blinding import Blinding
from amlfast.errors import AmlfastError
from amlfast.judging.answers import Answers
from amlfast.reports.masking import Mask, account, masked, private, public
from amlfast.sampling.sample import Sample
from amlfast.scan.batch import Row
from amlfast.schemas.privacy import mask_of


class Case(NamedTuple):
    text: str
    # Whether the judge's log proves that it read this very text.
    was_read: bool
    mask: Mask

    @property
    def reply_mask(self) -> Mask:
        """A reply can give away only what the judge read."""
        return self.mask if self.was_read else private


@dataclass(frozen=True)
class Cases:
    """The cases of a sample, each written when it is asked for."""

    sample: Sample
    log: Answers | None

    def at(self, position: int) -> Case | None:
        """None if no case can be written, as where there is no schema."""
        if self._blinding is None:
            return None
        try:
            case = self._blinding.record(self.sample[position], self._blind_ids[position])
        except AmlfastError:
            return None
        was_read = self.log is not None and self.log.was_asked(case["id"], case["input"])
        return Case(case["input"], was_read, self._mask(case))

    @cached_property
    def _blind_ids(self) -> list[str]:
        return self.sample.blind_ids

    @cached_property
    def _blinding(self) -> Blinding | None:
        options: dict[str, Any] = dict(self.log.case_options) if self.log is not None else {}
        with contextlib.suppress(AmlfastError):
            return self.sample.blinding(options.get("columns"), options.get("max_chars"))
        return None

    def _mask(self, record: Row) -> Mask:
        """A case calls accounts by aliases, so only its other columns can be private."""
        assert self._blinding
        schema = self.sample.table.layout.schema
        masks = {key: mask_of(schema, key) for key in self._blinding.keys}
        rows = [record, *(row for part in record.get("history", {}).values() for row in part["transactions"])]
        with masked() as masking:
            for key, mask in masks.items():
                if mask is not account:
                    for row in rows:
                        mask(row.get(key))
        return private if masking.used else public
