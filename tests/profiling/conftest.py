import pytest

import amlfast


@pytest.fixture
def profiled(tmp_path):
    """Profiles a data frame, by way of a CSV file."""

    def run(frame, **options):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return amlfast.profile(tmp_path / "rows.csv", **options)

    return run


@pytest.fixture(scope="session")
def transactions(tmp_path_factory):
    path = tmp_path_factory.mktemp("profiling") / "transactions.csv"
    amlfast.synth(path, 100_000, base_rate=0.005)
    return path
