"""The record of what amlfast has written: the kind, size and SHA-256 of each output, and nothing else.

It goes by content, so a file that was moved or copied is still known, and one that was edited is not. It lies
in the user's state folder, so that outputs carry no mark and their folders get no extra file.
"""

import contextlib
import functools
import hashlib
import os
from pathlib import Path

# Past this size, which is some 100,000 outputs, a new record is begun and the last but one is dropped.
_RECORD_BYTES = 8 << 20
_CURRENT, _EARLIER = "receipts.txt", "receipts.earlier.txt"
_SECRET, _SECRET_BYTES = "secret", 32


def _folders() -> list[Path]:
    """The second serves where there is no home to write to, as in many containers."""
    import tempfile

    import platformdirs

    if chosen := os.environ.get("AMLFAST_STATE_DIR"):
        return [Path(chosen)]
    user = os.getuid() if hasattr(os, "getuid") else "state"
    return [platformdirs.user_state_path("amlfast", False), Path(tempfile.gettempdir(), f"amlfast-{user}")]


@functools.cache
def own_secret() -> bytes:
    """Random bytes that stay with the user. With no folder to keep them in, they last for this process."""
    fresh = os.urandom(_SECRET_BYTES)
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            # Two processes may both append. The first bytes then count for both.
            with open(folder / _SECRET, "a+b", 0, opener=functools.partial(os.open, mode=0o600)) as file:
                if file.tell() < _SECRET_BYTES:
                    file.write(fresh)
                file.seek(0)
                return file.read(_SECRET_BYTES)
    return fresh


def sha256_of(file: Path) -> str:
    with open(file, "rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def keep_receipt(file: Path, kind: str) -> None:
    """Record `file` as an output of this kind. If that fails, replacing it will need `overwrite`."""
    line = f"\n{file.stat().st_size} {sha256_of(file)} {kind}".encode()
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with open(folder / _CURRENT, "ab", buffering=0) as record:
                record.write(line)
                is_full = record.tell() > _RECORD_BYTES
            if is_full:
                os.replace(folder / _CURRENT, folder / _EARLIER)
            return


def kinds_of(file: Path) -> set[str]:
    """The kinds of output as which amlfast wrote the very bytes of `file`."""
    record = ""
    for folder in _folders():
        for name in (_CURRENT, _EARLIER):
            with contextlib.suppress(OSError):
                record += (folder / name).read_text("utf-8", "replace")
    # The size spares reading a large file that is not ours.
    start = f"\n{file.stat().st_size} "
    if start not in record:
        return set()
    return {rest.partition("\n")[0] for rest in record.split(f"{start}{sha256_of(file)} ")[1:]}
