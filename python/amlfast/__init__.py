"""Checked, reproducible, balanced samples of huge labelled CSV files, and honest scores from them."""

import importlib
from typing import TYPE_CHECKING, Any

from amlfast.errors import (
    AmlfastError,
    AmlfastWarning,
    DataError,
    OptionError,
    OutputError,
    RejectedRowsWarning,
    SchemaError,
    ShortClassWarning,
    SlowBackendWarning,
    SourceError,
    VerificationError,
)
from amlfast.version import __version__

if TYPE_CHECKING:
    from amlfast.auditing.audit import audit as audit
    from amlfast.auditing.result import Audit as Audit
    from amlfast.engine import backend as backend
    from amlfast.engine.pure.mulberry import mulberry32 as mulberry32
    from amlfast.profiling.profile import Profile as Profile
    from amlfast.profiling.profile import profile as profile
    from amlfast.sampling.checking import check as check
    from amlfast.sampling.drawing import sample as sample
    from amlfast.sampling.sample import Sample as Sample
    from amlfast.sampling.saved import load as load
    from amlfast.sampling.saved import verify as verify
    from amlfast.schemas.drafting import schema as schema
    from amlfast.scoring.agreement import agreement as agreement
    from amlfast.scoring.comparison import compare as compare
    from amlfast.scoring.evaluation import Evaluation as Evaluation
    from amlfast.scoring.evaluation import evaluate as evaluate
    from amlfast.scoring.planning import plan as plan
    from amlfast.scoring.summary import summarize as summarize
    from amlfast.scoring.thresholds import choose_threshold as choose_threshold
    from amlfast.splitting.result import Split as Split
    from amlfast.splitting.split import split as split
    from amlfast.synthetic import synth as synth

# Each is imported on first use, so that sampling never waits for numpy.
_HOMES = {
    "Audit": "auditing.result",
    "Evaluation": "scoring.evaluation",
    "Profile": "profiling.profile",
    "Sample": "sampling.sample",
    "Split": "splitting.result",
    "agreement": "scoring.agreement",
    "audit": "auditing.audit",
    "backend": "engine",
    "check": "sampling.checking",
    "choose_threshold": "scoring.thresholds",
    "compare": "scoring.comparison",
    "evaluate": "scoring.evaluation",
    "load": "sampling.saved",
    "mulberry32": "engine.pure.mulberry",
    "plan": "scoring.planning",
    "profile": "profiling.profile",
    "sample": "sampling.drawing",
    "schema": "schemas.drafting",
    "split": "splitting.split",
    "summarize": "scoring.summary",
    "synth": "synthetic",
    "verify": "sampling.saved",
}

__all__ = [
    "AmlfastError",
    "AmlfastWarning",
    "DataError",
    "OptionError",
    "OutputError",
    "RejectedRowsWarning",
    "SchemaError",
    "ShortClassWarning",
    "SlowBackendWarning",
    "SourceError",
    "VerificationError",
    "__version__",
]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'amlfast' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"amlfast.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
