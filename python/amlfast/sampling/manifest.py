"""The manifest: how a sample was drawn. It holds no cell values, credentials or absolute paths."""

import dataclasses
import json
import operator
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from amlfast.engine.plan import Kind
from amlfast.errors import SchemaError, SourceError
from amlfast.options import ReadOptions
from amlfast.outputs.atomic import StrPath
from amlfast.scan.rejects import Rejects
from amlfast.scan.survey import Population, Survey
from amlfast.schemas.schema import Schema, parse_schema
from amlfast.sources.shards import Shard
from amlfast.version import __version__
from amlfast.wording import printable

FORMAT_VERSION = 1
# The other reading options are either part of the resolved schema or do not affect the rows.
_OPTIONS = ("delimiter", "encoding", "decimal", "dayfirst", "since", "until", "max_invalid")


@dataclass(frozen=True)
class Origin:
    """One shard of the source. `file` is where it is on this machine, and is saved as relative."""

    name: str
    bytes: int
    crc32: str
    member: str | None = None
    file: Path | None = None
    # Its place in an object store. No other kind of URL is kept, since any part may be a secret.
    url: str | None = None

    @classmethod
    def of(cls, shard: Shard, size: int, crc32: int) -> "Origin":
        url = _store_url(shard.remote.url if shard.remote else None)
        return cls(shard.name, size, f"{crc32:08x}", shard.member, shard.file, url)


def _store_url(url: str | None) -> str | None:
    return url if url and re.fullmatch(r"(s3a?|gc?s|az|abfs)://[^:@]+", url) else None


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
    history: int | None = None
    patterns: Origin | None = None

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of value under each key of a row."""
        return {
            "id": "integer",
            **self.columns,
            "label": "text",
            **({"typology": "text"} if self.patterns else {}),
            **({"history": "nested"} if self.history else {}),
        }

    def to_dict(self, folder: Path | None = None) -> dict[str, Any]:
        """With `folder`, the one that it is saved in, sources get paths relative to that."""
        positions = self.positions
        return {
            "format_version": FORMAT_VERSION,
            "amlfast_version": self.amlfast_version,
            "created": self.created,
            "seed": self.seed,
            "per_class": self.per_class,
            "negatives": self.negatives,
            **({"history": self.history} if self.history else {}),
            **({"patterns": origin_dict(self.patterns, folder)} if self.patterns else {}),
            "positions": {"start": positions.start, "stop": positions.stop, "step": positions.step},
            "options": dict(self.options),
            "sources": [origin_dict(origin, folder) for origin in self.sources],
            "population": dataclasses.asdict(self.population),
            "rejects": self.rejects.causes(),
            "columns": dict(self.columns),
            "schema": json.loads(json.dumps(self.schema.document)),
        }


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float) else float(value)


def recorded_options(options: ReadOptions) -> dict[str, Any]:
    return {name: _plain(value) for name in _OPTIONS if (value := getattr(options, name)) is not None}


def describe(survey: Survey, seed: int, per_class: int, negatives: int | None, rows: int) -> Manifest:
    layout = survey.scanned[0].layout
    return Manifest(
        seed=seed,
        per_class=per_class,
        negatives=negatives,
        positions=range(rows),
        options=recorded_options(survey.options),
        schema=layout.schema,
        columns=layout.kinds,
        sources=tuple(Origin.of(each.shard, each.size, each.crc32) for each in survey.scanned),
        population=survey.population,
        rejects=survey.rejects,
        amlfast_version=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def origin_dict(origin: Origin, folder: Path | None) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": origin.name, "bytes": origin.bytes, "crc32": origin.crc32}
    if origin.member is not None:
        entry["member"] = origin.member
    if origin.url:
        entry["url"] = origin.url
    if folder and origin.file:
        file, folder = origin.file.parent.resolve() / origin.file.name, folder.resolve()
        # A path that climbs to the root would spell out the absolute one.
        if file.parts[:2] == folder.parts[:2]:
            entry["path"] = Path(os.path.relpath(file, folder)).as_posix()
    return entry


def _origin(entry: Mapping[str, Any], folder: Path) -> Origin:
    name, member = entry["name"], entry.get("member")
    file = folder.resolve() / entry.get("path", name.removesuffix(f"/{member}"))
    return Origin(name, entry["bytes"], entry["crc32"], member, file, _store_url(entry.get("url")))


def manifest_path(sample_path: StrPath) -> Path:
    return Path(f"{os.fspath(sample_path)}.manifest").expanduser()


def _population(base_rate: Any, **counts: Any) -> Population:
    """Scores are weighted by these counts, so a slip in them must not pass."""
    found = Population(base_rate=base_rate, **{name: operator.index(count) for name, count in counts.items()})
    rates = (found.positives / (found.rows or 1), None)
    if found.rows != found.positives + found.negatives or base_rate not in rates:
        raise ValueError("the population's counts disagree")
    return found


def read_manifest(path: Path) -> tuple[Manifest, str]:
    """The manifest at `path`, and the SHA-256 that it gives for the sample file."""
    shown = printable(str(path))
    try:
        saved = json.loads(path.read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise SourceError(
                f"{shown} has format version {saved['format_version']}. Upgrade amlfast to open it."
            )
        sources = [_origin(entry, path.parent) for entry in saved["sources"]]
        if not sources:
            raise ValueError("it names no source")
        manifest = Manifest(
            seed=int(saved["seed"]),
            per_class=saved["per_class"],
            negatives=saved["negatives"],
            positions=range(*(saved["positions"][key] for key in ("start", "stop", "step"))),
            options={name: saved["options"][name] for name in _OPTIONS if name in saved["options"]},
            schema=parse_schema(saved["schema"]),
            columns=dict(saved["columns"]),
            sources=tuple(sources),
            population=_population(**saved["population"]),
            rejects=Rejects({(each["reason"], each["column"]): each["rows"] for each in saved["rejects"]}),
            amlfast_version=saved["amlfast_version"],
            created=saved["created"],
            history=saved.get("history"),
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
    except (KeyError, TypeError, ValueError, AttributeError, SchemaError) as error:
        raise SourceError(
            f"{shown} is damaged ({printable(repr(error))}). Restore it, or draw again."
        ) from error
