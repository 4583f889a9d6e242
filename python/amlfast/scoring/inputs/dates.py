"""Stretches of time in which the date alone predicts the label."""

from pathlib import Path

import numpy as np

from amlfast.engine.plan import UNLABELLED
from amlfast.errors import SourceError
from amlfast.profiling.periods import Period, Timeline, far_off, periods_of
from amlfast.profiling.result import Facts
from amlfast.scoring.inputs.baselines import is_saved_profile
from amlfast.scoring.inputs.documents import read_report
from amlfast.scoring.inputs.truth import Truth
from amlfast.wording import printable


def odd_periods(truth: Truth, baseline: object) -> tuple[Period, ...]:
    """Those that a sample shows. Other rows are not read for it, but a profile as baseline knows them."""
    # Strata would make any date look odd that goes with one of them.
    if truth.sample is not None and truth.layout.time_keys and truth.pools is None:
        times, labels = truth.sample.table.times(), truth.classes
        # A missing date is the least int64.
        known = times > np.iinfo(np.int64).min if times.dtype == np.int64 else np.isfinite(times)
        known &= labels != UNLABELLED
        return far_off(periods_of(Timeline.of(times[known], labels[known]))) if known.any() else ()
    if isinstance(baseline, Facts):
        return baseline.odd_periods
    if isinstance(baseline, str | Path) and is_saved_profile(Path(baseline).expanduser()):
        try:
            return tuple(Period(**each) for each in read_report(baseline, "profile").get("odd_periods", ()))
        except TypeError:
            raise SourceError(f"{printable(str(baseline))} is damaged. Profile the file again.") from None
    return ()
