"""`summarize`: the spread of results over several seeds or folds."""

import statistics
from collections.abc import Iterable
from pathlib import Path

from amlfast.errors import OptionError, SourceError
from amlfast.outputs.atomic import StrPath
from amlfast.scoring.inputs.tables import is_path, read_report
from amlfast.scoring.results.summary import TABLES, Spread, Summary
from amlfast.scoring.statistics.scorecard import Scorecard
from amlfast.wording import printable


def summarize(results: Iterable[Scorecard | StrPath]) -> Summary:
    """Summarize evaluations over seeds or folds: each figure's mean, deviation and range.

    Args:
        results: Two or more evaluations, or the .json files that they were saved as.

    Example:
        >>> amlfast.summarize(["fold1.json", "fold2.json"])["recall"].mean
    """
    given = list(results) if isinstance(results, Iterable) and not is_path(results) else []
    if len(given) < 2 or not all(isinstance(each, Scorecard) or is_path(each) for each in given):
        raise OptionError(
            "summarize takes two or more evaluations, or the .json files that they were saved as."
        )
    runs = [_values(each) for each in given]
    protected = [
        Path(path).expanduser().absolute()
        for each in given
        for path in (getattr(each, "protected_paths", ()) if isinstance(each, Scorecard) else [each])
    ]
    metrics = {path: _spread([value for run in runs if (value := run[path]) is not None]) for path in runs[0]}
    return Summary(runs=len(runs), metrics=metrics, protected_paths=protected)


def _values(result: Scorecard | StrPath) -> dict[str, float | None]:
    saved = Scorecard.to_dict(result) if isinstance(result, Scorecard) else read_report(result, "evaluation")
    values: dict[str, float | None] = {}
    try:
        for path in (path for paths in TABLES.values() for path in paths):
            place, _, name = path.rpartition(".")
            figures = saved[place] if place else saved
            value = figures[name]["value"] if figures else None
            values[path] = None if value is None else float(value)
    except (KeyError, TypeError, ValueError):
        raise SourceError(f"{printable(str(result))} is damaged. Evaluate again.") from None
    return values


def _spread(values: list[float]) -> Spread:
    if not values:
        return Spread(0)
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Spread(len(values), statistics.mean(values), deviation, min(values), max(values))
