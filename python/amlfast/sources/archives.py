"""Unpacking gzip, zstd, bz2, xz, zlib and zip, which are recognised by their first bytes."""

import io
import re
import struct
from collections.abc import Generator, Iterator
from itertools import chain
from typing import IO, Any

from amlfast import limits
from amlfast.errors import SourceError
from amlfast.sources.names import is_table
from amlfast.sources.shards import Shard
from amlfast.wording import listed, quoted

Chunks = Iterator[bytes]

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)|(?P<zip>PK(?:\x03\x04|\x05\x06))"
)
MAGIC_BYTES = 10
_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(7)


def packing(first_bytes: bytes, name: str = "") -> str | None:
    """The name of the archive format that starts with these bytes, if any."""
    # Hadoop's default. Its first bytes could start a text too, so it also needs its name.
    if name.endswith(".deflate") and first_bytes.startswith(b"x"):
        return "zlib"
    match = _MAGIC.match(first_bytes)
    return match.lastgroup if match else None


def _chunks_of(file: IO[bytes] | io.BufferedIOBase, size: int) -> Chunks:
    return iter(lambda: file.read(size), b"")


def unpack(kind: str, chunks: Chunks, file: IO[bytes], shard: Shard, size: int) -> Generator[bytes]:
    """The content of `chunks`, which come from `file`, in chunks of at most `size` bytes."""
    try:
        if kind == "zip":
            yield from _unzip(chunks, file, shard, size)
        elif kind == "gzip":
            yield from _gunzip(chunks, size)
        else:
            yield from _unpack_streams(kind, chunks, size)
    except SourceError, MemoryError:
        raise
    except Exception as error:
        # Each library has its own errors. One with a number comes from the disk, not the data.
        if isinstance(error, OSError) and error.errno:
            raise
        state = "cut short" if isinstance(error, EOFError) else f"damaged or of an unknown variety ({error})"
        raise shard.error(
            "damaged",
            "{place}: the {packing} data is {state}. Download or copy it again.",
            packing=kind,
            state=state,
        ) from error


def _new_decompressor(kind: str) -> Any:
    if kind == "bz2":
        import bz2

        return bz2.BZ2Decompressor()
    if kind == "zlib":
        from isal import igzip_lib

        return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_ZLIB)
    if kind == "xz":
        import lzma

        return lzma.LZMADecompressor(memlimit=limits.DECOMPRESSOR_BYTES)
    from compression import zstd

    window: dict[int, int] = {
        zstd.DecompressionParameter.window_log_max: limits.DECOMPRESSOR_BYTES.bit_length() - 1
    }
    return zstd.ZstdDecompressor(options=window)


def _unpack_streams(kind: str, chunks: Chunks, size: int) -> Chunks:
    """Every stream of a file. `bz2.open` and `lzma.open` take a damaged later one for the end."""
    decompressor = None
    for data in chunks:
        while data := data if decompressor else data.lstrip(b"\0"):
            decompressor = decompressor or _new_decompressor(kind)
            yield decompressor.decompress(data, size)
            while not (decompressor.eof or decompressor.needs_input):
                yield decompressor.decompress(b"", size)
            if not decompressor.eof:
                break
            data, decompressor = decompressor.unused_data, None
    if decompressor:
        raise EOFError


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(rest), len(buffer))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count


def _gunzip(chunks: Chunks, size: int) -> Chunks:
    from isal.igzip import IGzipFile

    with IGzipFile(fileobj=io.BufferedReader(_ChunkReader(chunks)), mode="rb") as file:  # type: ignore[no-untyped-call]
        yield from _chunks_of(file, size)


def _unzip(chunks: Chunks, file: IO[bytes], shard: Shard, size: int) -> Chunks:
    if shard.size is not None:
        yield from _read_member(file, shard, size)
        return
    import tempfile

    # A zip archive's directory is at its end, so a stream has to be stored first.
    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks)
        yield from _read_member(copy, shard, size)


def _read_member(file: IO[bytes], shard: Shard, size: int) -> Chunks:
    import zipfile

    archive = zipfile.ZipFile(file)
    member = archive.getinfo(_member_name(archive.namelist(), shard))
    if member.flag_bits & 1:
        raise shard.error("zip_password", "{place} is protected by a password. Unpack it first.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):
        raise shard.error(
            "zip_method",
            "{place} is packed by a method that amlfast does not read, such as Deflate64 or LZMA. "
            "Unpack it first.",
        )
    # Opening it also checks the member's own header.
    with archive.open(member) as content:
        if member.compress_type == zipfile.ZIP_STORED:
            yield from _chunks_of(content, size)
            return
    # zipfile inflates several times slower than isal, and sets no bound on what bzip2 gives at
    # once. So the member's bytes go to the readers above; deflate, framed as a gzip file.
    file.seek(member.header_offset + 26)
    file.seek(sum(struct.unpack("<HH", file.read(4))), io.SEEK_CUR)
    body = filter(None, (file.read(min(size, left)) for left in range(member.compress_size, 0, -size)))
    if member.compress_type == zipfile.ZIP_BZIP2:
        yield from _unpack_streams("bz2", body, size)
    else:
        trailer = struct.pack("<II", member.CRC, member.file_size % 2**32)
        yield from _gunzip(chain([_GZIP_HEADER], body, [trailer]), size)


def _member_name(names: list[str], shard: Shard) -> str:
    if "[Content_Types].xml" in names or "content.xml" in names:
        raise shard.error("not_csv", "{place} is a workbook, not a CSV file. Save its sheet as CSV UTF-8.")
    files = [name for name in names if not name.endswith("/") and not name.startswith("__MACOSX/")]
    if shard.member is not None:
        if shard.member not in files:
            raise shard.error(
                "not_found", "{place}: the archive has no such member. It holds {files}.", files=listed(files)
            )
        return shard.member
    tables = [name for name in files if is_table(name.split("/"))] or files
    if not tables:
        raise shard.error("empty", "{place} is an empty zip archive.")
    if len(tables) > 1:
        raise shard.error(
            "zip_members",
            "{place} holds several files: {files}. {advice}",
            files=listed(tables),
            advice=_how_to_name(tables[0], shard),
        )
    return tables[0]


def _how_to_name(member: str, shard: Shard) -> str:
    if shard.path:
        return f"Name one in the path, as in {quoted(f'{shard.path}/{member}', 1000)}."
    archive, mark, version = shard.remote.url.partition("?versionId=") if shard.remote else ("", "", "")
    if not archive.lower().endswith(".zip"):
        return "Unpack the one to read."
    example = quoted(f"{archive}/{member}{mark}{version}", 1000)
    return f"Name one in the URL, before any query, as in {example}."
