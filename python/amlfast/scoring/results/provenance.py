"""What a result keeps of its rows and options, so that its figures can be repeated."""

import hashlib
import platform
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from amlfast.scan.origins import origin_dict, recorded_options, shown_source
from amlfast.scan.result import Population
from amlfast.scoring.inputs.truth import Held, Scanned, Truth
from amlfast.scoring.options import Notes, Options
from amlfast.scoring.statistics.bootstrap import Bootstrap
from amlfast.version import __version__

# Of a manifest. The names of strata are cells of the source.
_LEFT_OUT = "created", "strata", "excluded"


@dataclass(frozen=True)
class Provenance:
    """Like a manifest, it holds no absolute path, and no cell but in the names of folders."""

    bootstrap: Bootstrap
    options: dict[str, Any]
    # What the intervals took as independent.
    independent: str
    weighted: bool = False
    labels_sha256: str | None = None
    # A sample's manifest and SHA-256.
    sample: dict[str, Any] | None = None
    # The files and reading options of a source.
    source: dict[str, Any] | None = None
    # The counts of either's source.
    population: Population | None = None
    notes: Notes = None

    @classmethod
    def of(cls, truth: Truth, options: Options, independent: str) -> Self:
        shared = options.bootstrap, options.to_dict(), independent, truth.pools is not None
        if isinstance(truth, Scanned):
            dataset = truth.dataset
            assert dataset.first
            source = {
                "name": dataset.name,
                "sources": list(map(origin_dict, dataset.first.origins)),
                "options": recorded_options(dataset.options),
                "population": dict(vars(dataset.population)),
            }
            return cls(*shared, source=source, population=dataset.population, notes=options.notes)
        assert isinstance(truth, Held)
        if (drawn := truth.sample) is None:
            return cls(*shared, digest(truth.labels), notes=options.notes)
        uncovered = drawn.population
        sample = {key: value for key, value in drawn.manifest.items() if key not in _LEFT_OUT}
        if truth.pools is not None and truth.pools.has_review:
            uncovered = replace(drawn.population, unlabelled=drawn.filtered.unlabelled)
        return cls(
            *shared,
            digest(truth.labels),
            sample | {"sha256": drawn.sha256},
            population=uncovered,
            notes=options.notes,
        )

    @property
    def has_unlabelled(self) -> bool:
        """Whether the source has rows without a label, for which no review stands."""
        return bool(self.population and self.population.unlabelled)

    def to_dict(self) -> dict[str, Any]:
        data = {name: getattr(self, name) for name in ("labels_sha256", "sample", "source", "independent")}
        data |= {name: shown_source(data[name]) for name in ("sample", "source") if data[name]}
        return {"notes": self.notes, "data": data, "options": self.options, "versions": versions()}


def versions() -> dict[str, str]:
    return {"amlfast": __version__, "numpy": np.__version__, "python": platform.python_version()}


def digest(*arrays: Any) -> str:
    """A SHA-256 by which to tell whether two results were computed from the same values."""
    hashed = hashlib.sha256()
    for array in arrays:
        if array is not None:
            hashed.update(b"%d:" % len(array))
            hashed.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return hashed.hexdigest()
