"""The case behind a mistake, and whether a report that is passed on may show it and the reply to it."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from amlfast.cases.blinding import Blinding
from amlfast.errors import AmlfastError
from amlfast.judging.answers import Answers
from amlfast.reports.masking import Mask, account, masked, private, public
from amlfast.scan.batch import Row
from amlfast.schemas.privacy import mask_of
from amlfast.scoring.inputs.truth import Sampled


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

    truth: Sampled
    log: Answers | None

    def at(self, position: int) -> Case | None:
        """None if no case can be written, as where there is no schema."""
        case_id, written, key = (
            self._blind_ids[position],
            self.truth.written_cases,
            (repr(self._options), position),
        )
        if key not in written:
            if self._blinding is None:
                return None
            try:
                record = self._blinding.record(self.truth.sample[position], case_id)
            except AmlfastError:
                return None
            written[key] = record["input"], self._mask(record)
        text, mask = written[key]
        return Case(text, self.log is not None and self.log.was_asked(case_id, text), mask)

    @cached_property
    def _blind_ids(self) -> list[str]:
        return self.truth.sample.blind_ids

    @cached_property
    def _options(self) -> dict[str, Any]:
        """Those that the judge's cases were written with."""
        logged = {} if self.log is None else self.log.case_options
        return {name: logged.get(name) for name in ("columns", "max_chars")}

    @cached_property
    def _blinding(self) -> Blinding | None:
        with contextlib.suppress(AmlfastError):
            return self.truth.sample.blinding(**self._options)
        return None

    def _mask(self, record: Row) -> Mask:
        """A case calls accounts by aliases, so only its other columns can be private."""
        assert self._blinding
        schema = self.truth.layout.schema
        masks = {key: mask_of(schema, key) for key in self._blinding.keys}
        rows = [record, *(row for part in record.get("history", {}).values() for row in part["transactions"])]
        with masked() as masking:
            for key, mask in masks.items():
                if mask is not account:
                    for row in rows:
                        mask(row.get(key))
        return private if masking.used else public
