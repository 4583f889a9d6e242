"""Writing outputs under the one rule, so that they are all old or all new."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from amlfast.errors import OptionError
from amlfast.outputs import drafts
from amlfast.outputs.receipts import keep_receipt
from amlfast.outputs.rule import Output, check_output
from amlfast.outputs.rule import StrPath as StrPath
from amlfast.wording import printable


def check_outputs(outputs: Sequence[Output], protect: Sequence[StrPath], overwrite: bool) -> None:
    """Refuse now what `atomic_files` would, since a mistake in a name should not cost a whole scan."""
    seen = set()
    for output in outputs:
        if (draft := drafts.draft_of(output.target)) in seen:
            raise OptionError(f"Two outputs need different files, not both {printable(str(output.path))}.")
        seen.add(draft)
    with claimed(outputs, lambda output: check_output(output, protect, overwrite)):
        pass


@contextlib.contextmanager
def claimed(outputs: Sequence[Output], check: Callable[[Output], None]) -> Iterator[None]:
    """Hold `outputs` against other writers, once `check` has passed each."""
    try:
        with contextlib.ExitStack() as stack:
            for output in outputs:
                # No lock may be made in a folder that is not there, or beside a device.
                if not os.path.isdir(output.target.parent) or _is_special(output):
                    check(output)
            for folder in {output.target.parent for output in outputs}:
                drafts.sweep(folder)
            stack.enter_context(drafts.holding([output.target for output in outputs]))
            for output in outputs:
                check(output)
            yield
    except OSError as error:
        raise _at_fault(outputs, error).failure(error) from error


def _is_special(output: Output) -> bool:
    path = os.path.expanduser(output.path)
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _at_fault(outputs: Sequence[Output], error: OSError) -> Output:
    """The output whose draft or lock the error names, or else the first."""
    named = Path(str(error.filename))
    for output in outputs:
        draft = drafts.draft_of(output.target)
        if (named.parent, named.stem) == (draft.parent, draft.stem):
            return output
    return outputs[0]


@contextlib.contextmanager
def atomic_files(
    outputs: Sequence[Output], protect: Sequence[StrPath] = (), overwrite: bool = False
) -> Iterator[list[BinaryIO]]:
    """Yield one open draft for each output. None takes its place until all are safely on the disk."""

    def check(output: Output) -> None:
        check_output(output, protect, overwrite)

    targets = [output.target for output in outputs]
    with claimed(outputs, check):
        with contextlib.ExitStack() as stack:
            files: list[BinaryIO] = []
            for target in targets:
                files.append(stack.enter_context(open(drafts.draft_of(target), "xb")))
                if target.exists():
                    shutil.copymode(target, drafts.draft_of(target))
            yield files
            for file in files:
                file.flush()
                os.fsync(file.fileno())
        for output in outputs:
            if not output.proof:
                keep_receipt(drafts.draft_of(output.target), output.kind)
        # The user may have saved something there in the meantime.
        for output in outputs:
            check(output)
        drafts.commit(targets)


@contextlib.contextmanager
def atomic_file(
    output: Output, protect: Sequence[StrPath] = (), overwrite: bool = False
) -> Iterator[BinaryIO]:
    """`atomic_files` for a single output."""
    with atomic_files([output], protect, overwrite) as (file,):
        yield file
