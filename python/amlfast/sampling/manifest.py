"""The manifest: how a sample was drawn. It holds no credential or absolute path, and of the cells only
the names of strata.
"""

import dataclasses
import hashlib
import json
import operator
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amlfast import limits
from amlfast.engine.plan import Kind
from amlfast.errors import SchemaError, SourceError
from amlfast.outputs.atomic import StrPath
from amlfast.sampling.design import Coverage, Design
from amlfast.scan.origins import RECORDED_OPTIONS, Origin, origin_dict, store_url
from amlfast.scan.rejects import Rejects
from amlfast.scan.result import Population
from amlfast.schemas.schema import NO_SCHEMA, Schema, parse_schema
from amlfast.wording import printable

# A plain sample's manifest has the first version, which every release reads. A reader of only that
# version would weight any other sample wrongly, or fail to draw it again.
PLAIN_VERSION, FORMAT_VERSION = 1, 2
# The hash of the rest of the manifest. The first release wrote none, and no keys but these.
_SEAL = "manifest_sha256"
_UNSEALED_KEYS = {
    *("format_version", "amlfast_version", "created", "seed", "per_class", "negatives", "history"),
    *("patterns", "positions", "options", "sources", "population", "rejects", "columns", "schema", "sha256"),
}


@dataclass(frozen=True)
class Manifest:
    seed: int
    per_class: int
    negatives: int | None
    # Which rows of the whole draw these are: all of them, unless the sample is a slice.
    positions: range
    options: Mapping[str, Any]
    schema: Schema
    columns: Mapping[str, Kind]
    sources: tuple[Origin, ...]
    population: Population
    rejects: Rejects
    amlfast_version: str
    created: str
    design: Design
    coverage: Coverage
    history: int | None = None
    hops: int = 1
    patterns: Origin | None = None
    # Whether rows have their "scheme". The first samples with patterns had only a "typology".
    schemes: bool = False

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of value under each key of a row."""
        return {
            "id": "integer",
            **self.columns,
            "label": "text",
            **({self.coverage.stratum_key: "text"} if self.coverage.stratum_key else {}),
            **({"typology": "text"} if self.patterns else {}),
            **({"scheme": "integer"} if self.schemes else {}),
            **({"history": "nested"} if self.history else {}),
        }

    def to_dict(self, folder: Path | None = None) -> dict[str, Any]:
        """With `folder`, the one that it is saved in, sources get paths relative to that."""
        positions = self.positions
        return {
            "format_version": PLAIN_VERSION if self.design.is_plain else FORMAT_VERSION,
            "amlfast_version": self.amlfast_version,
            "created": self.created,
            "seed": self.seed,
            "per_class": self.per_class,
            "negatives": self.negatives,
            **({} if self.design.is_plain else {**self.design.to_dict(), **self.coverage.to_dict()}),
            **({"history": self.history} if self.history else {}),
            **({"hops": self.hops} if self.hops > 1 else {}),
            **({"schemes": True} if self.schemes else {}),
            **({"patterns": origin_dict(self.patterns, folder)} if self.patterns else {}),
            "positions": {"start": positions.start, "stop": positions.stop, "step": positions.step},
            "options": dict(self.options),
            "sources": [origin_dict(origin, folder) for origin in self.sources],
            "population": dataclasses.asdict(self.population),
            "rejects": self.rejects.causes(),
            "columns": dict(self.columns),
            "schema": json.loads(json.dumps(self.schema.document)),
        }

    def encode(self, folder: Path, sample_sha256: str) -> bytes:
        """The file that stands in `folder`, beside a sample with this hash."""
        return _sealed({**self.to_dict(folder), "sha256": sample_sha256})


def _encoded(saved: Mapping[str, object]) -> bytes:
    return f"{json.dumps(saved, indent=2)}\n".encode()


def _sealed(saved: Mapping[str, object]) -> bytes:
    return _encoded({**saved, _SEAL: hashlib.sha256(_encoded(saved)).hexdigest()})


def is_unchanged_manifest(path: Path) -> bool:
    """Whether the file is a manifest, byte for byte as it was written."""
    try:
        read_manifest(path)
    except SourceError:
        return False
    saved = json.loads(data := path.read_bytes())
    if saved.pop(_SEAL, None):
        return data == _sealed(saved)
    return saved.keys() <= _UNSEALED_KEYS and data == _encoded(saved)


def _origin(entry: Mapping[str, Any], folder: Path) -> Origin:
    name, member = entry["name"], entry.get("member")
    file = folder.resolve() / entry.get("path", name.removesuffix(f"/{member}"))
    url, partition = store_url(entry.get("url")), tuple(entry.get("partition", {}).items())
    return Origin(name, entry["bytes"], entry["crc32"], member, file, url, partition)


def manifest_path(sample_path: StrPath) -> Path:
    return Path(f"{os.fspath(sample_path)}.manifest").expanduser()


def _population(base_rate: Any, **counts: Any) -> Population:
    """Scores are weighted by these counts, so a slip in them must not pass."""
    found = Population(base_rate=base_rate, **{name: operator.index(count) for name, count in counts.items()})
    rates = (found.positives / (found.rows or 1), None)
    if found.rows != found.positives + found.negatives or base_rate not in rates:
        raise ValueError("the population's counts disagree")
    return found


def _positions(start: int, stop: int, step: int) -> range:
    if max(abs(start), abs(stop)) > limits.VALID_ROWS:
        raise ValueError("its positions lie past the end of any sample")
    return range(start, stop, step)


def read_manifest(path: Path) -> tuple[Manifest, str]:
    """The manifest at `path`, and the SHA-256 that it gives for the sample file."""
    shown = printable(str(path))
    try:
        if path.stat().st_size > limits.MANIFEST_BYTES:
            raise ValueError(f"it is over the limit of {limits.MANIFEST_BYTES >> 20} MiB")
        saved = json.loads(path.read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise SourceError(
                f"{shown} has format version {saved['format_version']}. Upgrade amlfast to open it."
            )
        sources = [_origin(entry, path.parent) for entry in saved["sources"]]
        if not sources:
            raise ValueError("it names no source")
        population, is_plain = _population(**saved["population"]), saved["format_version"] == PLAIN_VERSION
        if is_plain and "strata" in saved:
            raise ValueError("it has strata, but not their format version")
        manifest = Manifest(
            seed=int(saved["seed"]),
            per_class=saved["per_class"],
            negatives=saved["negatives"],
            positions=_positions(**saved["positions"]),
            options={name: saved["options"][name] for name in RECORDED_OPTIONS if name in saved["options"]},
            schema=parse_schema(saved["schema"]) if saved["schema"] or is_plain else NO_SCHEMA,
            columns=dict(saved["columns"]),
            sources=tuple(sources),
            population=population,
            rejects=Rejects({(each["reason"], each["column"]): each["rows"] for each in saved["rejects"]}),
            amlfast_version=saved["amlfast_version"],
            created=saved["created"],
            design=Design() if is_plain else Design.from_dict(saved),
            coverage=Coverage.whole(population) if is_plain else Coverage.from_dict(saved, population),
            history=saved.get("history"),
            hops=saved.get("hops", 1),
            schemes=saved.get("schemes", False),
            patterns=_origin(saved["patterns"], path.parent) if "patterns" in saved else None,
        )
        return manifest, str(saved["sha256"])
    except FileNotFoundError:
        raise SourceError(
            f"{shown} is missing. A sample opens only with its manifest beside it; "
            "blind and CSV exports have none."
        ) from None
    except OSError as error:
        raise SourceError(f"{shown} cannot be read: {error.strerror}.") from error
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        SchemaError,
        RecursionError,
    ) as error:
        raise SourceError(
            f"{shown} is damaged ({printable(repr(error))}). Restore it, or draw again."
        ) from error
