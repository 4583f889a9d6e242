import numpy as np
import pytest

import amlfast


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("scoring") / "synthetic.csv"
    amlfast.synth(path, rows=20_000, base_rate=0.02, seed=1)
    return path


@pytest.fixture(scope="session")
def drawn(source):
    return amlfast.sample(source, 42)


@pytest.fixture(scope="session")
def judged(drawn):
    """A record for each row of `drawn`, from a judge with a recall near 0.8 and an FPR near 0.15."""
    scores = np.random.default_rng(0).normal(1.8 * np.array(drawn.labels)).round(4).tolist()
    return [
        {"id": row_id, "predicted": "suspicious" if score > 1 else "normal", "score": score}
        for row_id, score in zip(drawn.ids, scores, strict=True)
    ]


@pytest.fixture(scope="session")
def expected(drawn, judged):
    return amlfast.evaluate(drawn, judged)


@pytest.fixture(scope="session")
def matrix():
    """Evaluates the labels and answers of a confusion matrix."""

    def evaluate(tp, fn, fp, tn, *, silent=(0, 0), **options):
        labels = [1] * (tp + fn + silent[0]) + [0] * (fp + tn + silent[1])
        answers = [1] * tp + [0] * fn + [None] * silent[0] + [1] * fp + [0] * tn + [None] * silent[1]
        return amlfast.evaluate(labels, answers, **{"base_rate": 0.001, **options})

    return evaluate
