"""What a command does around its function: saving the result, and choosing what to print.

Each function here takes the `Call`. Its other parameters become flags, as a public function's do.
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, NamedTuple

from amlfast.errors import OptionError
from amlfast.messages import Message, Option
from amlfast.outputs.atomic import atomic_file, check_outputs
from amlfast.outputs.rule import Output, StrPath
from amlfast.parameters import About
from amlfast.wording import counted, listed, printable

_OUTPUT_FLAGS = ("-o", "--output")
_Output = Annotated[StrPath | None, About(flags=_OUTPUT_FLAGS)]
_Outputs = Annotated[list[StrPath] | None, About(flags=_OUTPUT_FLAGS, count=1)]


class Call(NamedTuple):
    """A public function and the arguments that the command line gave it, in the signature's order."""

    function: Callable[..., Any]
    arguments: dict[str, Any]

    def run(self) -> Any:
        return self.function(**self.arguments)

    @property
    def first(self) -> Any:
        return next(iter(self.arguments.values()))

    def named_files(self) -> list[StrPath]:
        """The files that the arguments name, which no output may replace."""
        words = [word for value in self.arguments.values() for word in _as_list(value)]
        return [word for word in words if isinstance(word, str) and os.path.isfile(os.path.expanduser(word))]

    def input_files(self) -> list[StrPath]:
        """Those, and the files in the folders and globs of the first argument, which is a source."""
        from amlfast.sources.shards import find_shards, is_url

        local = [each for each in _as_list(self.first) if not is_url(each.removeprefix("file://"))]
        shards = find_shards(local) if local else []
        return [*self.named_files(), *(shard.file for shard in shards if shard.file)]


class Outcome(NamedTuple):
    """What to print, what gives the data to print under --json, and whether the data passed."""

    shown: object
    data: Callable[[], object]
    ok: bool = True


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def printed(call: Call) -> Outcome:
    """For a result with `to_dict`. If it has `ok`, that sets the exit code."""
    result = call.run()
    return Outcome(result, result.to_dict, getattr(result, "ok", True))


def report(
    call: Call, output: _Outputs = None, identifiers: bool = False, overwrite: bool = False
) -> Outcome:
    """For a `Report`.

    Args:
        output: Save the report as .html, .md or .json. It may be repeated.
        identifiers: Save whole accounts, and personal and undeclared text. By default they are masked.
        overwrite: Replace a file that is not an unchanged output of the same kind.
    """
    from amlfast.reports.report import report_output, save_report

    if output:
        check_outputs([report_output(path) for path in output], call.named_files(), overwrite)
    result = call.run()
    if output:
        save_report(result, output, identifiers, overwrite)
    return Outcome(result, lambda: json.loads(result.to_json(identifiers=True)), getattr(result, "ok", True))


def sample(
    call: Call,
    output: _Output = None,
    blind: StrPath | None = None,
    review: StrPath | None = None,
    columns: Annotated[list[str] | None, About(metavar="NAME")] = None,
    max_chars: int | None = None,
    overwrite: bool = False,
) -> Outcome:
    """For a `Sample`.

    Args:
        output: Save the sample as .json or .jsonl, with a manifest, or as .csv.
        blind: Also save what a judge may see: opaque ids, features and each case's text.
        review: Also save a CSV file for a person: each case's text, and an empty column for the answer.
        columns: The columns for `blind` and `review`. The default is the schema's.
        max_chars: The most characters in a case's text, by default 3,000.
        overwrite: Replace a file that is not an unchanged output of the same kind.
    """
    from amlfast.sampling.formats import format_of
    from amlfast.sampling.saving import outputs_of

    exports = [path for path in (blind, review) if path]
    for name, value in {"columns": columns, "max_chars": max_chars}.items():
        if value is not None and not exports:
            raise OptionError(
                Message("{name} chooses what a judge may see, so it needs {blind:FILE}.", name=Option(name))
            )
    outputs = outputs_of(output, blind=False) if output else []
    outputs += [each for path in exports for each in outputs_of(path, blind=True)]
    if outputs:
        check_outputs(outputs, call.input_files(), overwrite)
    drawn = call.run()
    files = [drawn.as_file(output)] if output else []
    lines = []
    if blind:
        files.append(drawn.as_file(blind, blind=True, columns=columns, max_chars=max_chars))
        lines.append(f"Saved {printable(str(blind))} for the judge, with {listed(files[-1].keys[1:], 40)}.")
    if review:
        files.append(drawn.as_file(review, review=True, columns=columns, max_chars=max_chars))
        lines.append(f'Saved {printable(str(review))} for a reviewer, who fills in "predicted".')
    if files:
        drawn.save_files(files, overwrite)
    if output:
        manifest = "" if format_of(output) == "csv" else " and its manifest"
        lines.append(f"Saved {printable(str(output))}{manifest}.")
    elif exports:
        lines.append("The labels were not saved. To score the answers, run this again with -o FILE.")
    else:
        lines.append("Nothing was saved. Add -o FILE to keep the rows, or --json to print them.")

    def data() -> object:
        rows = {"output": output} if output else {"rows": list(drawn)}
        return {"ok": True, **drawn.manifest, "ids": drawn.ids, **rows}

    return Outcome("\n".join([repr(drawn), *lines]), data)


def verify(call: Call) -> Outcome:
    rows = len(call.run())
    text = f"{printable(call.first)} is verified: its source gives the same {counted(rows, 'row')}."
    return Outcome(text, lambda: {"ok": True, "rows": rows})


def schema(call: Call, output: _Output = None, overwrite: bool = False) -> Outcome:
    """For a drafted schema.

    Args:
        output: Save the schema here, rather than print it.
        overwrite: Replace a file that is not an unchanged output of the same kind.
    """
    document = call.run()
    text = json.dumps(document, indent=2)
    if not output:
        return Outcome(text, lambda: document)
    name = printable(str(output))
    with atomic_file(Output(output, "schema draft"), call.input_files(), overwrite) as file:
        file.write(f"{text}\n".encode())
    advice = 'Review it, and list under "revealing" all that gives the label away. Then pass it as --schema.'
    return Outcome(f"Saved {name}. {advice}", lambda: document)


def synth(call: Call) -> Outcome:
    made = call.run()
    return Outcome(made, lambda: {"synthetic": True, **asdict(made)})
