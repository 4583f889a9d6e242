"""The build backend: maturin where Rust works, and otherwise a pure-Python wheel from hatchling.

maturin has no pure mode. `AMLFAST_BUILD` is `auto` (the default), `native` or `pure`.
"""

import importlib
import os
import shutil
import subprocess
import sys
from typing import Any

from hatchling import build as hatchling

# hatchling's, because maturin's would leave out this file.
build_sdist = hatchling.build_sdist


def _mode() -> str:
    mode = os.environ.get("AMLFAST_BUILD") or "auto"
    if mode not in ("auto", "native", "pure"):
        sys.exit(f"AMLFAST_BUILD must be auto, native or pure, not {mode!r}.")
    if mode != "pure" and not shutil.which("cargo"):
        if mode == "native":
            sys.exit("AMLFAST_BUILD=native needs cargo on the PATH. See https://rustup.rs.")
        return "pure"
    return mode


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return [] if _mode() == "pure" else ["maturin>=1.17,<2"]


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    return [*get_requires_for_build_wheel(), *hatchling.get_requires_for_build_editable(config_settings)]


def _build(hook: str, directory: str, config_settings: Any) -> str:
    if (mode := _mode()) != "pure":
        os.environ.update(MATURIN_NO_INSTALL_RUST="1", MATURIN_NO_MISSING_BUILD_BACKEND_WARNING="1")
        try:
            return str(getattr(importlib.import_module("maturin"), hook)(directory, config_settings))
        except subprocess.CalledProcessError, SystemExit, OSError:
            # cargo can be present and still fail: too old, with no linker, or offline.
            if mode == "native":
                raise
    print("Building amlfast without its Rust core; it will be much slower.", file=sys.stderr)
    return str(getattr(hatchling, hook)(directory, config_settings))


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    return _build("build_wheel", wheel_directory, config_settings)


def build_editable(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    return _build("build_editable", wheel_directory, config_settings)
