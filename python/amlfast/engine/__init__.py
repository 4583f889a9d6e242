"""The one place that picks a backend: the Rust core, or its twin in `pure` where that is not installed.

Each function here hands on to the function or class of the same job in the twin, which documents it.
"""

import functools
import importlib
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Literal, cast

from amlfast.arguments import whole_number
from amlfast.engine.plan import Plan
from amlfast.engine.protocol import Draw, KeyColumn, Reading, Records
from amlfast.engine.pure.mulberry import draws
from amlfast.errors import AmlfastError, OptionError, SlowBackendWarning, warn
from amlfast.wording import quoted

if TYPE_CHECKING:
    from amlfast.engine.pure.census import Census as Census
    from amlfast.engine.pure.keys import KeyIndex as KeyIndex
    from amlfast.engine.pure.scan import Scan as Scan

_NATIVE = "amlfast.engine._native"
_MOST_DEFAULT_THREADS = 32
_HOW_TO_GET_THE_CORE = (
    "Install Rust (https://rustup.rs), then reinstall amlfast with AMLFAST_BUILD=native set."
)


def _native_core() -> ModuleType | None:
    """The Rust core, or None if the twin is to run."""
    wanted = os.environ.get("AMLFAST_BACKEND", "")
    if wanted not in ("", "rust", "python"):
        raise OptionError(f'AMLFAST_BACKEND must be "rust" or "python", not {quoted(wanted)}.')
    if wanted == "python":
        return None
    try:
        return importlib.import_module(_NATIVE)
    except ImportError as error:
        if not isinstance(error, ModuleNotFoundError) or error.name != _NATIVE:
            raise AmlfastError(
                f"The Rust core is installed but does not load: {error}. Reinstall amlfast, "
                "or set AMLFAST_BACKEND=python to use the slower engine."
            ) from error
    if wanted == "rust":
        raise AmlfastError(
            f"AMLFAST_BACKEND=rust, but the Rust core is not installed. {_HOW_TO_GET_THE_CORE}"
        )
    return None


def backend() -> Literal["rust", "python"]:
    """Which engine runs: "rust" or "python". The environment variable `AMLFAST_BACKEND` forces one.

    Example:
        print(amlfast.backend())
    """
    return "rust" if _native_core() else "python"


def kernel() -> str | None:
    """The instruction set that the Rust core uses. `AMLFAST_KERNEL` forces one."""
    if (core := _native_core()) is None:
        return None
    kernels: list[str] = core.kernels()
    wanted = os.environ.get("AMLFAST_KERNEL") or kernels[0]
    if wanted not in kernels:
        raise OptionError(f"AMLFAST_KERNEL is {quoted(wanted)}, but this CPU has {', '.join(kernels)}.")
    return wanted


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_DEFAULT_THREADS)


@functools.cache
def keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to keep such memory. It would otherwise hand each batch's
    pages back to the system and fault them in again, which can double the time."""
    bytes(16 << 20)


def warn_if_slow() -> None:
    """Say once that the twin runs, unless the user asked for it."""
    if backend() == "python" and not os.environ.get("AMLFAST_BACKEND"):
        _warn_of_twin()


@functools.cache
def _warn_of_twin() -> None:
    text = "amlfast runs on its pure-Python engine, over a hundred times slower than its Rust core."
    warn(SlowBackendWarning(f"{text} {_HOW_TO_GET_THE_CORE}"))


def _core(twin: str) -> ModuleType:
    return _native_core() or importlib.import_module(f"amlfast.engine.pure.{twin}")


def new_scan(draw: Draw | None, examples: int, threads: int, block_bytes: int) -> Scan:
    return cast("Scan", _core("scan").Scan(draw, examples, threads, block_bytes, kernel()))


def new_census(values: int, buckets: int, register_bits: int, table_bits: int) -> Census:
    return cast("Census", _core("census").Census(values, buckets, register_bits, table_bits))


def new_key_index() -> KeyIndex:
    return cast("KeyIndex", _core("keys").KeyIndex())


def columns(plan: Plan, data: Records, rows: int, wanted: Sequence[tuple[int, Reading]]) -> list[bytes]:
    return cast(list[bytes], _core("columns").columns(plan, data, rows, wanted))


def hash_keys(key: Sequence[KeyColumn], rows: int) -> bytes:
    return cast(bytes, _core("keys").hash_keys(key, rows))


def pack_keys(key: Sequence[KeyColumn], tags: bytes) -> list[bytes]:
    return cast(list[bytes], _core("keys").pack_keys(key, tags))


def search(values: Records, wanted: Records) -> Records:
    return cast(Records, _core("keys").search(values, wanted))


def add_at(totals: memoryview, cells: Records, weights: Records | None) -> None:
    _core("keys").add_at(totals, cells, weights)


def gather(data: Records, ends: bytes, rows: bytes, ending: bytes) -> bytes:
    return cast(bytes, _core("keys").gather(data, ends, rows, ending))


def spell_texts(data: bytes, ends: bytes) -> bytes:
    return cast(bytes, _core("keys").spell_texts(data, ends))


def spell_integers(values: bytes) -> bytes:
    return cast(bytes, _core("keys").spell_integers(values))


def mulberry32(seed: int) -> Callable[[], float]:
    """A function whose calls give floats in [0, 1), equal to those of JavaScript's mulberry32.

    Args:
        seed: Any whole number. Its last 32 bits start the stream.

    Example:
        random = amlfast.mulberry32(42)
        print(random(), random())
    """
    stream = draws(whole_number("seed", seed))
    return lambda: next(stream) / 2**32
