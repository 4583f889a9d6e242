"""Taking the best rule of a profile as a baseline, or as one of two judges."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from amlfast.errors import DataError, OptionError, SourceError
from amlfast.options import ReadOptions
from amlfast.profiling.result import Facts
from amlfast.profiling.rules import Rule
from amlfast.scoring.inputs.documents import read_report
from amlfast.scoring.inputs.predictions import Predictions, line_up
from amlfast.scoring.inputs.tables import is_path
from amlfast.scoring.inputs.truth import Truth
from amlfast.wording import printable

_SAVED_PROFILE = re.compile(rb'"report"\s*:\s*"profile"')


def line_up_rival(given: Any, truth: Truth, origin: str, options: ReadOptions) -> Predictions:
    """From a profile, the .json file that one was saved as, or whatever `line_up` takes."""
    file = None
    if given is None:
        raise OptionError(f"{origin} has no answers.")
    if isinstance(given, Facts):
        given = given.best_rule
    elif is_path(given) and is_saved_profile(Path(given).expanduser()):
        file, saved = Path(given).expanduser().absolute(), read_report(given, "profile")
        try:
            given = None if saved["best_rule"] is None else Rule.from_dict(saved["best_rule"])
        except KeyError, TypeError, ValueError:
            raise SourceError(f"{printable(str(given))} is damaged. Profile the file again.") from None
    if given is None:
        raise DataError("The profile found no one-column rule that beats chance, so it has none to score.")
    judged = line_up(given, truth, origin, options)
    return replace(judged, files=[file]) if file else judged


def is_saved_profile(file: Path) -> bool:
    # A file that cannot be read is reported when it is read as predictions.
    with contextlib.suppress(OSError):
        if file.suffix.lower() == ".json" and file.is_file():
            with file.open("rb") as opened:
                return bool(_SAVED_PROFILE.search(opened.read(256)))
    return False
