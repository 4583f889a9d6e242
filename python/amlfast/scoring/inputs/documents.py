"""JSON and JSON Lines from any source, and reports that were saved as JSON."""

import io
import json
import re
from collections import Counter
from typing import Any

from amlfast.engine.protocol import Fault
from amlfast.errors import SourceError
from amlfast.outputs.atomic import StrPath
from amlfast.sources.content import open_content
from amlfast.sources.shards import Shard, find_shards
from amlfast.wording import listed, quoted

# One more ending may name a packing.
_JSON_NAME = re.compile(r"\.(json|(?P<lines>jsonl|ndjson))(\.(gz|gzip|zst|zstd|bz2|xz|zip))?$", re.IGNORECASE)


def is_json(shard: Shard) -> bool:
    return bool(_JSON_NAME.search(shard.name))


def read_json(shard: Shard, encoding: str | None = None) -> list[Any] | dict[str, Any]:
    """The array or object of a .json file, or the records of a .jsonl file."""
    with open_content(shard, encoding) as content:
        data = b"".join(content.after(0))
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise Fault("encoding", data.count(b"\n", 0, error.start) + 1) from None
    origin, decoder = shard.shown, _decoder(shard.shown)
    if not text.strip():
        raise SourceError(f"{origin} is empty.")
    if (name := _JSON_NAME.search(shard.name)) and name["lines"]:
        lines = enumerate(io.StringIO(text, newline=None), 1)
        return [_decode(decoder, line.rstrip(), origin, number) for number, line in lines if line.strip()]
    parsed = _decode(decoder, text, origin, 1)
    if not isinstance(parsed, list | dict):
        raise SourceError(f"{origin} holds neither a JSON array nor an object.")
    return parsed


def read_report(path: StrPath, *kinds: str) -> dict[str, Any]:
    """A report of one of these kinds."""
    shard = find_shards(path)[0]
    saved = read_json(shard) if is_json(shard) else None
    if not isinstance(saved, dict) or saved.get("report") not in kinds:
        raise SourceError(
            f"{shard.shown} is not a saved {kinds[0]}. Save one with a name that ends in .json."
        )
    return saved


def _decoder(origin: str) -> json.JSONDecoder:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
            raise SourceError(f"{origin} repeats {listed(repeated, 5)} within one object. Keep one of each.")
        return result

    return json.JSONDecoder(object_pairs_hook=unique)


def _decode(decoder: json.JSONDecoder, text: str, origin: str, line: int) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        found = quoted(text[error.pos :], 20) if text[error.pos :].strip() else "the end"
        raise SourceError(
            f"{origin}, line {line + error.lineno - 1:,}, column {error.colno:,}: not valid JSON at {found} "
            f"({error.msg}). A .json file holds one array or object, and a .jsonl file one record a line."
        ) from None
    except RecursionError, ValueError:
        raise SourceError(
            f"{origin}, from line {line:,}: too deeply nested, or a number is too long."
        ) from None
