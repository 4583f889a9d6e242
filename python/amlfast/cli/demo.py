"""The subcommand `demo`, which needs no data of the user's."""

import json
import time
from pathlib import Path

import amlfast
from amlfast.cli.results import Outcome
from amlfast.outputs.atomic import atomic_file, check_outputs
from amlfast.outputs.rule import Output
from amlfast.wording import printable

_DEMO_ROWS = 300_000
_DEMO_RULE = "Flag every ACH"


def demo(folder: str = "amlfast-demo", overwrite: bool = False) -> Outcome:
    """Write a synthetic file, sample it, and score a simple rule.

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
    answers, report = Path(folder, "synthetic_predictions.jsonl"), Path(folder, "synthetic_report.html")
    answers_output = Output(answers, "demo's answers")
    later = [*outputs_of(saved, blind=False), answers_output, report_output(report, "report/Evaluation")]
    check_outputs(later, (), overwrite)
    made = amlfast.synth(source, rows=_DEMO_ROWS, overwrite=overwrite)
    draw = amlfast.sample
    started = time.perf_counter()
    drawn = draw(source, 42)
    seconds = time.perf_counter() - started
    drawn.save(saved, overwrite=overwrite)
    with atomic_file(answers_output, overwrite=overwrite) as file:
        for row in drawn:
            answer = "suspicious" if row["payment_format"] == "ACH" else "normal"
            file.write(json.dumps({"id": row["id"], "predicted": answer}).encode() + b"\n")
    result = amlfast.evaluate(drawn, answers, name=_DEMO_RULE)
    result.save(report, overwrite=overwrite)
    lines = [
        str(made),
        f"\n$ amlfast sample {printable(str(source))} --seed 42 -o {printable(str(saved))}",
        repr(drawn),
        f"Every cell was checked, in {seconds:.3f} s on the {amlfast.backend()} backend.",
        "",
        printable(f"$ amlfast evaluate {saved} {answers} --name '{_DEMO_RULE}' -o {report}"),
        repr(result),
        f"\nThe full report on this synthetic data is {printable(str(report))}.",
    ]
    files = {"sample": str(saved), "report": str(report)}
    return Outcome("\n".join(lines), lambda: {"synthetic": True, **files, **drawn.manifest})
