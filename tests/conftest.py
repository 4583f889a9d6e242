import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import amlfast

pytest_plugins = ["servers"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session", autouse=True)
def _own_receipts(tmp_path_factory):
    """The tests leave the user's own record of outputs alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AMLFAST_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(params=["rust", "python"])
def backend(request, monkeypatch):
    """Runs a test on both engines. A missing Rust core fails it."""
    monkeypatch.setenv("AMLFAST_BACKEND", request.param)
    assert amlfast.backend() == request.param
    return request.param


@pytest.fixture(scope="session")
def real_data():
    """Excerpts of public data sets, which are not part of the project. See docs/architecture.md."""
    folder = Path(os.environ.get("AMLFAST_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the real data is not in {folder}")
    return folder
