"""What an evaluation keeps of an audit: its counts and findings, and none of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amlfast.arguments import wrong_value
from amlfast.auditing.result import Audit
from amlfast.auditing.sides import selection
from amlfast.errors import OptionError, SourceError
from amlfast.scan.origins import shown_name, shown_source
from amlfast.schemas.layout import instant
from amlfast.scoring.inputs.documents import read_report
from amlfast.scoring.inputs.tables import is_path


@dataclass(frozen=True)
class AuditRecord:
    """What an audit says of the rows that were scored.

    Attributes:
        ok: Whether the audit passed, whichever rows it was of.
        summary: Its headline if it covers these rows, and otherwise why it does not.
        split: How the rows were split, if the audit knew.
        sides: What it compared with what.
        findings: The title and the text of each check.
        covers_sample: Whether these are audited test rows. None if they match those only in their counts.
        samples_train: Whether these are the audited training rows.

    Example:
        >>> amlfast.evaluate(parts["test"], scores="risk", audit=leaks).audit.covers_sample
    """

    ok: bool
    summary: str
    split: str | None
    findings: Sequence[tuple[str, str]]
    covers_sample: bool | None
    samples_train: bool
    _saved: Mapping[str, Any]

    @property
    def sides(self) -> str:
        return " against ".join(shown_name(self._saved[side]["name"]) for side in ("train", "test"))

    def to_dict(self) -> dict[str, Any]:
        own = {
            "summary": self.summary,
            "covers_sample": self.covers_sample,
            "samples_train": self.samples_train,
        }
        sides = {side: shown_source(self._saved[side]) for side in ("train", "test")}
        return {**self._saved, **sides, **own, "ok": self.ok and self.covers_sample is not False}


def _covers(test: Mapping[str, Any], drawn: Mapping[str, Any]) -> bool:
    """Whether the rows with this manifest are known to be among those of an audited side."""

    def contents(side: Mapping[str, Any]) -> set[tuple[int, str]]:
        return {(source["bytes"], source["crc32"]) for source in side["sources"]}

    def rows(positions: Mapping[str, int]) -> set[int]:
        return set(range(positions["start"], positions["stop"], positions["step"]))

    own = selection(drawn, drawn["options"])
    return (
        bool(contents(drawn))
        and contents(drawn) <= contents(test)
        and all(
            rows(own[name]) <= rows(value) if name == "positions" and name in own else own.get(name) == value
            for name, value in test["selection"].items()
        )
    )


def _follows_training(saved: Mapping[str, Any], drawn: Mapping[str, Any]) -> bool:
    """Whether the split is by time, and the sample's window opens after the last training row."""
    since, end = drawn["options"].get("since"), saved["train_ends"]
    if saved["by"] != "time" or since is None or end is None:
        return False
    numeric = not isinstance(end, str)
    return instant("since", since, numeric) > instant("train_ends", end, numeric)


def read_audit(given: Any) -> tuple[dict[str, Any], list[Path]]:
    """From an `Audit`, or the .json file that one was saved as. With it come the files to protect."""
    if isinstance(given, Audit):
        return given.to_dict(), list(given.protected_paths)
    if is_path(given):
        return read_report(given, "audit"), [Path(given).expanduser().absolute()]
    raise wrong_value("audit", "what amlfast.audit gave, or its saved .json file", type(given).__name__)


def record_audit(
    saved: Mapping[str, Any], scored: Mapping[str, Any] | None, counts: tuple[int, int], *, whole: bool
) -> AuditRecord:
    """`scored` has the sources and options of the scored rows, and `counts` their rows and positives.

    Unless they are a sample, `whole` rows may be a side with scores added, which only their counts can show.
    """
    try:
        train, test = saved["train"], saved["test"]
        # A damaged file fails here, and not when the report is saved.
        for side in (train, test):
            shown_source({"name": side["name"], "sources": side["sources"]})
        alike = [whole and counts == (side["rows"], side["positives"]) for side in (train, test)]
        covers: bool | None = bool(scored and _covers(test, scored))
        trained = not covers and (bool(scored and _covers(train, scored)) or alike == [True, False])
        ok, summary = saved["ok"] is True, str(saved["summary"])
        unsure = f"{summary[:1].lower()}{summary[1:]}"
        if scored and not covers and _follows_training(saved, scored):
            covers, trained = True, False
            summary = (
                f"These rows start after its training rows end. If they are of the same data, it {unsure}"
            )
        elif trained:
            summary = "It does not apply: these are its training rows."
        elif not covers and alike == [False, True]:
            covers, summary = (
                None,
                f"These rows have the counts of its test rows. If they are those rows, it {unsure}",
            )
        elif not covers:
            summary = "It does not apply: these rows are not known to be its test rows."
        return AuditRecord(
            ok=ok,
            summary=summary if ok else str(saved["summary"]),
            split=(saved["split"] or saved["by"]) if covers is not False else None,
            findings=[(each["title"], f"{each['status']}: {each['text']}") for each in saved["findings"]],
            covers_sample=covers,
            samples_train=trained,
            _saved={name: value for name, value in saved.items() if name != "examples"},
        )
    except AttributeError, KeyError, TypeError, OptionError:
        raise SourceError("The saved audit is damaged. Run the audit again.") from None
