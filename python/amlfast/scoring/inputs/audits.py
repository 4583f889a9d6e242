"""What an evaluation keeps of an audit: its counts and findings, and none of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amlfast.auditing.result import Audit
from amlfast.auditing.sides import selection
from amlfast.errors import OptionError, SourceError
from amlfast.schemas.layout import instant
from amlfast.scoring.inputs.tables import is_path, read_report
from amlfast.scoring.inputs.truth import Truth
from amlfast.wording import printable


@dataclass(frozen=True)
class AuditRecord:
    ok: bool
    summary: str
    split: str | None
    # What was compared with what, and a name and a text for each check.
    sides: str
    findings: Sequence[tuple[str, str]]
    # Whether the scored rows come from the audited test rows. None if they are no sample.
    covers_sample: bool | None
    # Whether they come from the audited training rows.
    samples_train: bool
    saved: Mapping[str, Any]
    files: Sequence[Path]

    def to_dict(self) -> dict[str, Any]:
        return {**self.saved, "covers_sample": self.covers_sample, "samples_train": self.samples_train}


def _covers(test: Mapping[str, Any], drawn: Mapping[str, Any]) -> bool:
    """Whether the rows of the sample with this manifest are known to be among the audited test rows."""

    def contents(side: Mapping[str, Any]) -> set[tuple[int, str]]:
        return {(source["bytes"], source["crc32"]) for source in side["sources"]}

    def rows(positions: Mapping[str, int]) -> set[int]:
        return set(range(positions["start"], positions["stop"], positions["step"]))

    own = selection(drawn, drawn["options"])
    return contents(drawn) <= contents(test) and all(
        rows(own[name]) <= rows(value) if name == "positions" else own.get(name) == value
        for name, value in test["selection"].items()
    )


def _follows_training(saved: Mapping[str, Any], drawn: Mapping[str, Any]) -> bool:
    """Whether the split is by time, and the sample's window opens after the last training row."""
    since, end = drawn["options"].get("since"), saved["train_ends"]
    if saved["by"] != "time" or since is None or end is None:
        return False
    numeric = not isinstance(end, str)
    return instant("since", since, numeric) > instant("train_ends", end, numeric)


def read_audit(given: Any, truth: Truth) -> AuditRecord:
    """From an `Audit`, or the .json file that one was saved as."""
    if isinstance(given, Audit):
        saved, files = given.to_dict(), list(given.protected_paths)
    elif is_path(given):
        saved, files = read_report(given, "audit"), [Path(given).expanduser().absolute()]
    else:
        raise OptionError(
            f"audit must be what amlfast.audit gave, or its saved .json file, not {type(given).__name__}."
        )

    drawn = None if truth.sample is None else truth.sample.manifest
    try:
        return AuditRecord(
            ok=saved["ok"] is True,
            summary=str(saved["summary"]),
            split=saved["split"] or saved["by"],
            sides=f"{saved['train']['name']} against {saved['test']['name']}",
            findings=[(each["title"], f"{each['status']}: {each['text']}") for each in saved["findings"]],
            covers_sample=None
            if drawn is None
            else _covers(saved["test"], drawn) or _follows_training(saved, drawn),
            samples_train=drawn is not None and _covers(saved["train"], drawn),
            saved={name: value for name, value in saved.items() if name != "examples"},
            files=files,
        )
    except (KeyError, TypeError, OptionError):
        raise SourceError(f"{printable(str(given))} is damaged. Run the audit again.") from None
