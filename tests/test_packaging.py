"""Installing outside the checkout, with Rust and without, and choosing the backend there.

Builds use this environment's tools, so they need no network beyond cargo's own.
"""

import json
import os
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import amlfast
from processes import output_of, run
from specimens import HEADER_LINE, PRESETS, amlworld, dump, stream

ROOT = Path(__file__).parents[1]
NATIVE = "amlfast/engine/_native.abi3.so"
STALE = b"left by an editable build"

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses shell scripts and symbolic links")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of the working tree as a git repository, with a stale native module in it."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("python", "rust"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("target", "fuzz"))
    for name in ("pyproject.toml", "Cargo.toml", "Cargo.lock", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    (folder / "python" / NATIVE).write_bytes(STALE)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Copy"]):
        output_of([*git, *arguments], cwd=folder, env={"PATH": os.environ["PATH"]})
    return folder


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """The environment of each kind of machine."""
    tools, broken = tmp_path_factory.mktemp("tools"), tmp_path_factory.mktemp("broken")
    (tools / "git").symlink_to(shutil.which("git"))
    (broken / "cargo").write_text("#!/bin/sh\nexit 1\n")
    (broken / "cargo").chmod(0o755)
    base = {name: value for name, value in os.environ.items() if not name.startswith(("AMLFAST_", "GIT_"))}
    scripts = sysconfig.get_path("scripts")
    quick = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0", "CARGO_PROFILE_RELEASE_LTO": "off"}
    quick["CARGO_TARGET_DIR"] = str(tmp_path_factory.mktemp("target"))
    return {
        "rust": base | quick | {"PATH": f"{scripts}:{base['PATH']}"},
        "no rust": base | {"PATH": str(tools)},
        "failing cargo": base | {"PATH": f"{broken}:{tools}:{scripts}", "CARGO": str(broken / "cargo")},
    }


def build(project, kind, folder):
    return [sys.executable, "-m", "build", "--no-isolation", "-x", f"--{kind}", "-o", folder, project]


def install(what, site, env):
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir", "--no-compile"]
    output_of([sys.executable, "-m", "pip", "install", *flags, "--target", site, what], env=env)


def run_installed(site, *arguments, **variables):
    """`-S` keeps the checkout off the path, and the dependencies come after `site`."""
    env = {"PYTHONPATH": f"{site}:{sysconfig.get_path('platlib')}", **variables}
    return run([sys.executable, "-S", *arguments], env=env, cwd=site.parent)


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("machine", ["rust", "no rust", "failing cargo"])
def test_an_install_runs_the_main_job(project, machines, tmp_path, machine, form):
    what, site, env = f"git+{project.as_uri()}", tmp_path / "site", machines[machine]
    if form != "git":
        output_of(build(project, form, tmp_path / "dist"), env=env)
        (what,) = (tmp_path / "dist").iterdir()
    if form == "wheel":
        assert ("cp314-abi3" if machine == "rust" else "py3-none-any") in what.name
        with zipfile.ZipFile(what) as wheel:
            assert not [name for name in wheel.namelist() if name.endswith(".pyc")]
    install(what, site, env)
    assert list(site.rglob("*.so")) == [site / NATIVE] * (machine == "rust")
    assert {path.stem for path in (site / "amlfast/schemas/presets").iterdir()} == set(PRESETS)
    assert (site / "amlfast/py.typed").exists()

    (tmp_path / "in.csv").write_bytes(dump(amlworld()))
    version = run_installed(site, site / "bin/amlfast", "--version").stdout
    assert ("Rust core" if machine == "rust" else "pure Python") in version
    done = run_installed(
        site, site / "bin/amlfast", "sample", "in.csv", "--seed=42", "--per-class=20", "--json"
    )
    assert (json.loads(done.stdout)["rows"], done.stderr) == (
        list(amlfast.sample(stream(amlworld()), 42, 20)),
        "",
    )


@pytest.mark.parametrize(("machine", "message"), [("no rust", "needs cargo"), ("failing cargo", "maturin")])
def test_a_native_build_does_not_fall_back(project, machines, tmp_path, machine, message):
    done = run(build(project, "wheel", tmp_path), env=machines[machine] | {"AMLFAST_BUILD": "native"})
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert message in done.stdout + done.stderr


@pytest.fixture
def pure(tmp_path):
    """The package without its native module."""
    shutil.copytree(ROOT / "python/amlfast", tmp_path / "site/amlfast", ignore=shutil.ignore_patterns("*.so"))
    return tmp_path / "site"


def test_a_native_module_that_does_not_load_is_reported(pure):
    (pure / NATIVE).write_bytes(STALE)
    done = run_installed(pure, "-m", "amlfast", "--version")
    assert (done.returncode, "installed but does not load" in done.stderr) == (1, True)
    assert "pure Python" in run_installed(pure, "-m", "amlfast", "--version", AMLFAST_BACKEND="python").stdout


@pytest.mark.parametrize(("value", "message"), [("rust", "not installed"), ("fast", '"rust" or "python"')])
def test_a_backend_that_cannot_be_had(pure, value, message):
    assert message in run_installed(pure, "-m", "amlfast", "--version", AMLFAST_BACKEND=value).stderr


def test_the_twin_says_once_that_it_is_slow_on_a_large_file_unless_it_was_chosen(pure):
    with open(pure.parent / "large.csv", "wb") as file:
        file.write(HEADER_LINE)
        file.truncate(100 << 20)
    twice = "from amlfast.cli import main; main(['check', 'large.csv']); main(['check', 'large.csv'])"
    notices = run_installed(pure, "-c", twice).stderr
    assert (notices.count("pure-Python engine"), "Install Rust" in notices) == (1, True)
    assert "AMLFAST_BUILD=native" in notices
    assert "pure-Python" not in run_installed(pure, "-c", twice, AMLFAST_BACKEND="python").stderr
