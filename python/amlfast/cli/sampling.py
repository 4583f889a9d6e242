"""The subcommands `sample`, `check`, `verify` and `schema`."""

import argparse
import json
import os
from typing import Any

import amlfast
from amlfast.cli.arguments import (
    FAILED,
    OK,
    add_command,
    add_reading_options,
    add_scheduler,
    add_source,
    in_flags,
    reading_options,
    show,
)
from amlfast.outputs.atomic import atomic_file, check_target
from amlfast.sampling.formats import format_of
from amlfast.sampling.sample import check_sample_path
from amlfast.sources.shards import find_shards, is_url
from amlfast.wording import counted, listed, printable

_REVIEW = 'Review it, and list under "revealing" all that gives the label away. Then pass it as --schema.'


def register(commands: Any) -> None:
    parser = add_command(
        commands,
        "sample",
        _sample,
        "check every cell and draw a balanced sample",
        "amlfast sample HI-Small_Trans.csv --seed 42 -o balanced_300.json",
    )
    parser.add_argument("--seed", type=int, required=True, help="the same seed gives the same sample")
    parser.add_argument(
        "--per-class", type=int, default=150, metavar="N", help="rows of each class (default: 150)"
    )
    parser.add_argument(
        "--negatives", type=int, metavar="N", help="normal rows, if not as many as suspicious ones"
    )
    parser.add_argument(
        "--history", type=int, metavar="N", help="add each account's totals and N latest earlier transactions"
    )
    parser.add_argument(
        "--patterns", metavar="FILE", help="AMLworld's patterns file, to add each row's typology"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="save as .json or .jsonl, with a manifest, or as .csv"
    )
    parser.add_argument(
        "--blind", metavar="FILE", help="also save what a judge may see: opaque ids and features"
    )
    parser.add_argument(
        "--columns", nargs="+", metavar="NAME", help="the columns for --blind (default: the schema's)"
    )
    add_scheduler(parser)
    add_source(parser)

    parser = add_command(
        commands,
        "check",
        _check,
        "check every cell and count the rows",
        "amlfast check HI-Small_Trans.csv --max-invalid 0 --rejects rejected.csv",
    )
    parser.add_argument("--rejects", metavar="FILE", help="write every rejected row, with its reason, as CSV")
    add_scheduler(parser)
    add_source(parser)

    parser = add_command(
        commands,
        "verify",
        _verify,
        "draw a saved sample again and compare",
        "amlfast verify balanced_300.json",
    )
    parser.add_argument("sample", metavar="SAMPLE", help="a saved sample, with its manifest beside it")
    parser.add_argument("--source", nargs="+", metavar="FILE", help="where the source is, if it has moved")
    parser.add_argument("--patterns", metavar="FILE", help="where the patterns file is, if it has moved")
    add_reading_options(parser, ("encoding", "threads", "progress", "storage_options"))
    add_scheduler(parser)

    parser = add_command(
        commands,
        "schema",
        _schema,
        "draft a schema to edit",
        "amlfast schema payments.csv -o payments.schema.json",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="save it here, rather than print it")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    add_source(parser)


def source_files(source: list[str]) -> list[Any]:
    local = [each for each in source if not is_url(each.removeprefix("file://"))]
    return [shard.file for shard in find_shards(local) if shard.file] if local else []


def _sample(args: argparse.Namespace) -> int:
    if args.columns and not args.blind:
        raise amlfast.OptionError("--columns chooses what a judge may see, so it needs --blind FILE.")
    if args.blind and args.output and os.path.realpath(args.blind) == os.path.realpath(args.output):
        raise amlfast.OptionError("--blind and --output need different files.")
    # A mistake in a name should not cost a whole scan.
    for path in filter(None, (args.output, args.blind)):
        inputs = [*source_files(args.source), *filter(None, [args.schema, args.patterns])]
        check_sample_path(path, inputs, blind=path is args.blind)
    drawn = amlfast.sample(
        args.source,
        args.seed,
        args.per_class,
        negatives=args.negatives,
        history=args.history,
        patterns=args.patterns,
        **reading_options(args),
    )
    lines = [repr(drawn)]
    if args.blind:
        drawn.save(args.blind, blind=True, columns=args.columns)
        shown = listed(args.columns or drawn.features, 40)
        lines.append(f"Saved {printable(args.blind)} for the judge, with {shown}.")
    if args.output:
        drawn.save(args.output)
        lines.append(
            f"Saved {printable(args.output)}{'' if format_of(args.output) == 'csv' else ' and its manifest'}."
        )
    elif args.blind:
        lines.append("The labels were not saved. To score the answers, run this again with -o FILE.")
    else:
        lines.append("Nothing was saved. Add -o FILE to keep the rows, or --json to print them.")
    rows = {"output": args.output} if args.output else {"rows": list(drawn)}
    show(args, "\n".join(lines), args.json and {"ok": True, **drawn.manifest, "ids": drawn.ids, **rows})
    return OK


def _check(args: argparse.Namespace) -> int:
    result = amlfast.check(args.source, rejects=args.rejects, **reading_options(args))
    show(args, in_flags(repr(result)), result.to_dict())
    return OK if result.ok else FAILED


def _verify(args: argparse.Namespace) -> int:
    saved = amlfast.verify(args.sample, args.source, patterns=args.patterns, **reading_options(args))
    text = f"{printable(args.sample)} is verified: its source gives the same {counted(len(saved), 'row')}."
    show(args, text, {"ok": True, "rows": len(saved)})
    return OK


def _schema(args: argparse.Namespace) -> int:
    document = amlfast.schema(args.source, **reading_options(args))
    text = json.dumps(document, indent=2)
    if not args.output:
        print(text)
        return OK
    check_target(args.output, source_files(args.source))
    if os.path.exists(os.path.expanduser(args.output)) and not args.overwrite:
        raise amlfast.OutputError(
            f"{printable(args.output)} may hold your edits. Choose another name, or pass --overwrite."
        )
    with atomic_file(args.output) as file:
        file.write(f"{text}\n".encode())
    show(args, f"Saved {printable(args.output)}. {_REVIEW}", document)
    return OK
