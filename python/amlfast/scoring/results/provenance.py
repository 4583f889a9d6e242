"""What a saved report keeps so that its figures can be repeated."""

import platform
from typing import Any

import numpy as np

from amlfast.scoring.inputs.predictions import digest
from amlfast.scoring.inputs.truth import Truth
from amlfast.version import __version__


def versions() -> dict[str, str]:
    return {"amlfast": __version__, "numpy": np.__version__, "python": platform.python_version()}


def provenance(truth: Truth) -> dict[str, Any]:
    """What the rows were. Like a manifest, it holds no cell and no absolute path."""
    sample = None
    if truth.sample is not None:
        sample = {key: value for key, value in truth.sample.manifest.items() if key != "created"}
        sample["sha256"] = truth.sample.sha256
    return {"labels_sha256": digest(truth.labels), "sample": sample}
