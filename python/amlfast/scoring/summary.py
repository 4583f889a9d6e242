"""`summarize`: the spread of results over several seeds or folds."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amlfast.arguments import between
from amlfast.errors import AmlfastWarning, DataError, OptionError, SourceError, warn
from amlfast.messages import Message
from amlfast.outputs.atomic import StrPath
from amlfast.reports.masking import private, public
from amlfast.scoring.inputs.documents import read_report
from amlfast.scoring.inputs.tables import is_path
from amlfast.scoring.options import Notes
from amlfast.scoring.results import display
from amlfast.scoring.results.comparison import Comparison
from amlfast.scoring.results.summary import FURTHER, OF_DESIGNS, Summary
from amlfast.scoring.statistics.folds import Spread, fold_differences, spread
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.wording import printable

Result = Scorecard | Comparison | StrPath
# The value of each figure, by its path.
_Values = Mapping[str, float | None]

_PATHS = [*display.POPULATION, *display.PORTABLE, *display.ON_SAMPLE, *FURTHER, *OF_DESIGNS]
_GROUPS_LEFT_OUT = Message(
    "The groups are left out, since their names were masked. Save each evaluation with {identifiers:True}."
)


@dataclass(frozen=True)
class _Run:
    values: _Values
    groups: Mapping[str, _Values]
    # Those of its baseline, or of a comparison's second judge.
    second: _Values | None
    # The standard errors of `values` and of `second`.
    errors: _Values
    second_errors: _Values
    observed: bool
    # What is equal for runs on the same rows.
    counts: tuple[int, int]
    labels_sha256: str | None
    sample_sha256: str | None
    files: Sequence[Path]
    # "public", "private" or "masked".
    group_names: str
    notes: Notes


def summarize(
    results: Iterable[Result], *, against: Iterable[Result] | None = None, level: float = 0.95
) -> Summary:
    """Summarize evaluations over seeds or folds: the mean and range of each figure, also by group.

    Args:
        results: Two or more evaluations or comparisons, or the .json files that they were saved as.
        against: A second model's evaluations of the same rows, in the same order, to test the two against
            each other. Default: the baseline of each evaluation, or the second judge of each comparison.
        level: The confidence level of those tests.

    Example:
        >>> amlfast.summarize(["fold1.json", "fold2.json"])["recall"].mean
        >>> amlfast.summarize(challenger_folds, against=champion_folds).differences["auc"].verdict
    """
    level, runs = between("level", level, 0, 1), _runs(results)
    rivals = [] if against is None else _runs(against)
    if rivals and not (len(rivals) == len(runs) and all(map(_same_rows, runs, rivals, strict=True))):
        raise DataError(
            Message("{against} must hold an evaluation of the same rows for each run, in the same order.")
        )
    seconds = [rival.values for rival in rivals] or [run.second for run in runs if run.second]
    if len(seconds) < len(runs):
        seconds = []
    metrics = _spreads([run.values for run in runs])
    place = (
        "population"
        if metrics["population.f1"].runs or metrics["population.average_precision"].runs
        else "sample"
    )
    pairs = {
        path: [(run.values[path], second[path]) for run, second in zip(runs, seconds, strict=False)]
        for path in (*display.PORTABLE, f"{place}.average_precision", f"{place}.f1")
    }
    gaps = {path: [a - b for a, b in each if a is not None and b is not None] for path, each in pairs.items()}
    names = dict.fromkeys(name for run in runs for name in run.groups)
    if any(run.group_names == "masked" for run in runs):
        # "Group 1" of one run need not be that of another.
        names.clear()
        warn(AmlfastWarning(_GROUPS_LEFT_OUT))
    is_public = all(run.group_names == "public" for run in runs)
    return Summary(
        runs=len(runs),
        metrics=metrics,
        groups={name: _spreads([run.groups[name] for run in runs if name in run.groups]) for name in names},
        against=_spreads(seconds),
        differences=fold_differences(gaps, _shared_errors(runs, rivals, gaps), level),
        observed=all(run.observed for run in runs),
        notes=[run.notes for run in runs],
        protected_paths=[file for run in (*runs, *rivals) for file in run.files],
        _group_mask=public if is_public else private,
    )


def _same_rows(one: _Run, other: _Run) -> bool:
    digests = {one.labels_sha256, other.labels_sha256}, {one.sample_sha256, other.sample_sha256}
    return one.counts == other.counts and all(len(each - {None}) < 2 for each in digests)


def _shared_errors(runs: Sequence[_Run], rivals: Sequence[_Run], paths: Iterable[str]) -> dict[str, float]:
    """Seeds on one test set agree on its luck. The two models' errors, taken as independent, bound that."""
    if not all(_same_rows(run, runs[0]) for run in runs):
        return {}
    sides = (
        [run.errors for run in runs],
        [each.errors for each in rivals] or [run.second_errors for run in runs],
    )
    return {
        path: math.hypot(*(statistics.mean(errors.get(path) or 0 for errors in side) for side in sides))
        for path in paths
    }


def _spreads(runs: Sequence[_Values]) -> dict[str, Spread]:
    paths = dict.fromkeys(path for run in runs for path in run)
    return {path: spread([run.get(path) for run in runs]) for path in paths}


def _runs(results: Iterable[Result]) -> list[_Run]:
    given = list(results) if isinstance(results, Iterable) and not is_path(results) else []
    if len(given) < 2 or not all(isinstance(each, Scorecard | Comparison) or is_path(each) for each in given):
        raise OptionError(
            "summarize takes two or more evaluations, or the .json files that they were saved as."
        )
    return list(map(_run, given))


def _run(result: Result) -> _Run:
    if isinstance(result, Scorecard | Comparison):
        saved, files = result.to_dict(), getattr(result, "protected_paths", ())
    else:
        saved, files = read_report(result, "evaluation", "comparison"), [Path(result).expanduser().absolute()]
    try:
        own, second = (saved["a"], saved["b"]) if "a" in saved else (saved, saved.get("baseline"))
        return _Run(
            values=_values(own),
            groups={group["name"]: _values(group) for group in own.get("groups", ()) if "recall" in group},
            second=_values(second) if second else None,
            errors=_values(own, "standard_error"),
            second_errors=_values(second, "standard_error") if second else {},
            observed=bool(saved.get("base_rate", {}).get("observed")),
            counts=(own["positives"], own["negatives"]),
            labels_sha256=saved.get("data", {}).get("labels_sha256"),
            sample_sha256=(saved.get("data", {}).get("sample") or {}).get("sha256"),
            files=files,
            group_names=str(own.get("group_names", "private")),
            notes=notes if isinstance(notes := saved.get("notes"), str | dict) else None,
        )
    except KeyError, TypeError, ValueError, AttributeError:
        raise SourceError(f"{printable(str(result))} is damaged. Evaluate again.") from None


def _values(saved: Mapping[str, Any], part: str = "value") -> _Values:
    """A report of an earlier version lacks some figures, but none lacks recall."""
    estimates = {"recall": saved["recall"]}
    for path in _PATHS:
        place, _, name = path.rpartition(".")
        estimates[path] = ((saved.get(place) or {}) if place else saved).get(name)
    estimates |= {f"recall_at_fpr.{fpr}": each for fpr, each in saved.get("recall_at_fpr", {}).items()}
    return {
        path: None if not each or each[part] is None else float(each[part])
        for path, each in estimates.items()
    }
