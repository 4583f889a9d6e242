"""Picks the backend: the Rust core, or its pure-Python twin where the core is not installed."""

import functools
import importlib
import os
from types import ModuleType
from typing import Literal

from amlfast.engine.protocol import Draw
from amlfast.engine.pure.scan import Scan
from amlfast.errors import AmlfastError, OptionError
from amlfast.sources import content
from amlfast.wording import quoted

_NATIVE = "amlfast.engine._native"
_MOST_DEFAULT_THREADS = 32
HOW_TO_GET_THE_CORE = (
    "Install Rust (https://rustup.rs), then reinstall amlfast with AMLFAST_BUILD=native set."
)


def native() -> ModuleType | None:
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
        raise AmlfastError(f"AMLFAST_BACKEND=rust, but the Rust core is not installed. {HOW_TO_GET_THE_CORE}")
    return None


def backend() -> Literal["rust", "python"]:
    """Which engine runs. The environment variable `AMLFAST_BACKEND` forces one."""
    return "rust" if native() else "python"


def kernel() -> str | None:
    """The instruction set that the Rust core uses. `AMLFAST_KERNEL` forces one."""
    if (core := native()) is None:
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


def new_scan(draw: Draw | None, examples: int, threads: int | None) -> Scan:
    if (core := native()) is None:
        return Scan(draw, examples)
    scan: Scan = core.Scan(draw, examples, threads or default_threads(), content.BLOCK_BYTES, kernel())
    return scan
