"""Reports that are hard to lay out: many judges, many groups and long names."""

import numpy as np

import amlfast

LONG = "Wide_WWW_" * 14
WORDY = "A judge with a name of very many words, that goes on well past the width of any telephone " * 2


def hard_reports(folder):
    amlfast.synth(source := folder / "synthetic.csv", rows=10_000, base_rate=0.03, seed=1)
    drawn = amlfast.sample(source, 42, 60, history=2)
    rng, labels = np.random.default_rng(0), np.array(drawn.labels)
    quick = {"bootstrap": 200, "notes": {LONG: LONG, "settings": {"depth": [1, 2]}}}

    def guesses(skill):
        return rng.normal(skill * labels) > skill * 0.6

    def reply(prompt):
        return f"{'Suspicious' if 'format: ACH' in prompt else 'Normal'}.\n{LONG} {WORDY}"

    log = amlfast.judge(drawn, reply, folder / "run.jsonl", name=LONG, prompt=LONG + "{case}")
    twelve = {f"{(LONG, WORDY, 'Judge')[at % 3]} {at}": guesses(at / 4) for at in range(11)} | {LONG: log}
    many = np.arange(20_000)
    truth = rng.random(len(many)) < 0.1
    return {
        "one_judge": amlfast.leaderboard(drawn, [log], baseline=guesses(1), groups="payment_format", **quick),
        "twelve_judges": amlfast.leaderboard(drawn, twelve, baseline=guesses(1), review=labels, **quick),
        "two_groups": amlfast.evaluate(
            drawn, guesses(2), name=WORDY, groups=[LONG, WORDY] * 60, baseline=log, **quick
        ),
        "many_groups": amlfast.evaluate(
            truth, scores=rng.normal(2 * truth), groups=many % 2000, base_rate="observed", **quick
        ),
    }
