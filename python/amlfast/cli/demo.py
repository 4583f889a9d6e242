"""The subcommand `demo`, which needs no data of the user's and no network."""

import re
import shlex
import tempfile
from pathlib import Path

import amlfast
from amlfast.cli.results import Outcome
from amlfast.outputs.atomic import atomic_file, check_outputs
from amlfast.outputs.rule import Output
from amlfast.wording import printable

_HISTORY, _LARGE = 3, 1000
# The pure-Python engine gets fewer rows, among which are as many suspicious ones.
_ROWS, _POSITIVES = {"rust": 200_000, "python": 20_000}, 204


def _is_large(prompt: str) -> bool:
    amount = re.search(r"amount: ([\d.]+)", prompt)
    return amount is not None and float(amount[1]) >= _LARGE


def _by_amount(prompt: str) -> str:
    if _is_large(prompt):
        return f"Suspicious. The amount is {_LARGE:,} or more."
    return f"Normal. The amount is under {_LARGE:,}."


def _by_format_and_amount(prompt: str) -> str:
    if "payment_format: ACH" not in prompt:
        return "Normal. It is paid by other means than ACH."
    return _by_amount(prompt)


# They stand in for language models: each reads a prompt and replies in words, by a fixed rule.
_STAND_INS = {
    "Stand-in judge A": ("synthetic_predictions.jsonl", _by_format_and_amount),
    "Stand-in judge B": ("synthetic_predictions_b.jsonl", _by_amount),
}
_NOTES = "A demo on synthetic data. The stand-in judges are fixed rules, and no language model."


def demo(folder: str = "amlfast-demo", overwrite: bool = False) -> Outcome:
    """Write a synthetic file, profile and sample it, ask two stand-in judges, and rank them.

    Args:
        folder: Where its files go.
        overwrite: Replace a file that is not an unchanged output of the same kind.
    """
    from amlfast.reports.report import report_output
    from amlfast.sampling.saving import outputs_of

    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise amlfast.OutputError(f"Cannot make the folder {printable(folder)}: {error.strerror}.") from error
    source, saved = Path(folder, "synthetic.csv"), Path(folder, "synthetic_sample.json")
    profile, report = Path(folder, "synthetic_profile.json"), Path(folder, "synthetic_report.html")
    logs = [Path(folder, file) for file, _ in _STAND_INS.values()]
    log_outputs = [Output(log, "demo's answers") for log in logs]
    reports = [report_output(profile, "report/Profile"), report_output(report, "report/Leaderboard")]
    check_outputs([*outputs_of(saved, blind=False), *log_outputs, *reports], (), overwrite)

    rows = _ROWS[amlfast.backend()]
    made = amlfast.synth(source, rows=rows, base_rate=_POSITIVES / rows, overwrite=overwrite)
    found = amlfast.profile(source)
    found.save(profile, overwrite=overwrite)
    drawn = amlfast.sample(source, 42, history=_HISTORY)
    drawn.save(saved, overwrite=overwrite)
    # A judge's log is only ever added to, so each is written afresh and then put in its place.
    with tempfile.TemporaryDirectory() as scratch:
        for (name, (file, reply)), output in zip(_STAND_INS.items(), log_outputs, strict=True):
            answers = amlfast.judge(drawn, reply, Path(scratch, file), name=name, progress=False)
            with atomic_file(output, overwrite=overwrite) as opened:
                opened.write(answers.log.read_bytes())
    board = amlfast.leaderboard(drawn, logs, baseline=profile, groups="payment_format", notes=_NOTES)
    board.save(report, overwrite=overwrite)

    lines = [
        str(made),
        _command("profile", source, "-o", profile),
        *(finding.text for finding in found.findings if finding.kind in ("rule", "period")),
        _command("sample", source, "--seed", 42, "--history", _HISTORY, "-o", saved),
        repr(drawn),
        "\nTwo stand-in judges, which are fixed rules and no language model, answered every case.",
        "To ask a real one, see `amlfast judge --help`.",
        _command(
            "leaderboard", saved, *logs, "--baseline", profile, "--groups", "payment_format", "-o", report
        ),
        repr(board),
        f"\nThe full report on this synthetic data is {printable(str(report))}.",
    ]
    files = {"sample": str(saved), "report": str(report)}
    return Outcome("\n".join(lines), lambda: {"synthetic": True, **files, **drawn.manifest})


def _command(*words: object) -> str:
    return "\n$ amlfast " + printable(shlex.join(map(str, words)))
