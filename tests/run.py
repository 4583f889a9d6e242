"""Set up .venv, build the Rust core into it, and run every test. Arguments go to pytest."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*command):
    print("$", *command, flush=True)
    if code := subprocess.call(command, cwd=ROOT, env={**os.environ, "AMLFAST_BUILD": "native"}):
        sys.exit(code)


if __name__ == "__main__":
    if not shutil.which("cargo"):
        sys.exit("The tests compare the Rust core with its twin, so they need Rust: https://rustup.rs")
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    run(PYTHON, "-m", "pip", "install", "--quiet", "pip>=25.1")
    run(PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".", "--group", "test", "--group", "lint")
    run("cargo", "test", "--quiet", "--locked", "--package", "amlfast-core")
    run(PYTHON, "-m", "pytest", "--quiet", "--numprocesses=auto", "--dist=loadfile", *sys.argv[1:])
