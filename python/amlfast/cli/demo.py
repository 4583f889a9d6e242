"""The subcommands `synth` and `demo`, which need no data of the user's."""

import argparse
import json
import re
import time
from pathlib import Path
from typing import Any

import amlfast
from amlfast.cli.arguments import OK, add_command, add_reading_options, reading_options, show
from amlfast.outputs.atomic import atomic_file
from amlfast.wording import printable

_DEMO_ROWS = 300_000
_DEMO_RULE = "Flag every ACH"


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "synth",
        _synth,
        "write a synthetic file shaped like AMLworld",
        "amlfast synth synthetic.csv --size 3GB",
    )
    parser.add_argument("path", metavar="FILE", help="the CSV file to write")
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--rows", type=int, metavar="N", help="how many rows (default: 1,000,000)")
    amount.add_argument("--size", type=_size, help="how many bytes, such as 300MB or 3GB")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same file (default: 0)")
    parser.add_argument(
        "--base-rate", type=float, default=0.001, metavar="SHARE", help="of laundering rows (default: 0.001)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    add_reading_options(parser, ("threads", "progress"))

    parser = add_command(
        commands, "demo", _demo, "run the whole job on a small synthetic file", "amlfast demo"
    )
    parser.add_argument(
        "folder", nargs="?", default="amlfast-demo", help="where its files go (default: amlfast-demo)"
    )


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT]?)B?", text.upper())
    if not match:
        raise argparse.ArgumentTypeError("give a size such as 300MB or 3GB")
    return int(float(match[1]) * 1000 ** ["", "K", "M", "G", "T"].index(match[2]))


def _synth(args: argparse.Namespace) -> int:
    made = amlfast.synth(
        args.path,
        rows=args.rows,
        size=args.size,
        seed=args.seed,
        base_rate=args.base_rate,
        overwrite=args.overwrite,
        **reading_options(args),
    )
    show(args, str(made), {"synthetic": True, **vars(made)})
    return OK


def _demo(args: argparse.Namespace) -> int:
    folder = Path(args.folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise amlfast.OutputError(
            f"Cannot make the folder {printable(args.folder)}: {error.strerror}."
        ) from error
    source, saved = folder / "synthetic.csv", folder / "synthetic_sample.json"
    if source.exists() and not saved.exists():
        raise amlfast.OutputError(
            f"{printable(str(source))} exists, and is not the demo's. Name another folder."
        )
    made = amlfast.synth(source, rows=_DEMO_ROWS, overwrite=True)
    draw = amlfast.sample
    started = time.perf_counter()
    drawn = draw(source, 42)
    seconds = time.perf_counter() - started
    drawn.save(saved)
    answers, report = folder / "synthetic_predictions.jsonl", folder / "synthetic_report.html"
    with atomic_file(answers) as file:
        for row in drawn:
            answer = "suspicious" if row["payment_format"] == "ACH" else "normal"
            file.write(json.dumps({"id": row["id"], "predicted": answer}).encode() + b"\n")
    result = amlfast.evaluate(drawn, answers, name=_DEMO_RULE)
    result.save(report)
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
    show(args, "\n".join(lines), {"synthetic": True, **files, **drawn.manifest})
    return OK
