"""What an output may replace.

It replaces only a file that amlfast can prove it wrote, as the same kind of output, and that has not changed
since. Anything else needs `overwrite=True`, and an input is never replaced. How a file looks is no proof.
"""

import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from amlfast.errors import OutputError
from amlfast.messages import Message
from amlfast.outputs.receipts import kinds_of
from amlfast.wording import printable

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Output:
    """A file to be written.

    Attributes:
        path: Its name, as the user gave it.
        kind: What it is, such as "blind export". "report" stands for any of "report/Profile" and its like.
        proof: For a kind that carries its own checksum, whether a file is an unchanged one. Other kinds
            get a receipt.
    """

    path: StrPath
    kind: str
    proof: Callable[[Path], bool] | None = None

    @property
    def target(self) -> Path:
        """The file itself, which is not a link to it."""
        return Path(os.path.realpath(os.path.expanduser(self.path)))

    def refusal(self, why: Message | str) -> OutputError:
        shown = printable(os.fspath(self.path))
        return OutputError(Message("Cannot write {shown}: {why}", shown=shown, why=why))

    def failure(self, error: OSError) -> OutputError:
        return self.refusal(f"{error.strerror or error}.")


def check_output(output: Output, protect: Iterable[StrPath] = (), overwrite: bool = False) -> None:
    """Refuse a path that cannot be written, that is among `protect` by any name, or that the rule forbids."""
    target = output.target
    if not os.path.isdir(target.parent):
        raise output.refusal("its folder does not exist. Create it first.")
    # Unlike `target`, this sees the pipe behind /dev/stdout.
    if not os.path.exists(os.path.expanduser(output.path)):
        return
    if not os.path.isfile(target):
        raise output.refusal("it is a folder or a device. Name an ordinary file.")
    inputs = [os.path.expanduser(each) for each in protect]
    if any(os.path.exists(each) and target.samefile(each) for each in inputs):
        raise output.refusal("it is an input of this result. Choose another name.")
    if not overwrite and not target.stat().st_mode & stat.S_IWUSR:
        raise output.refusal(Message("it is read-only. Choose another name, or pass {overwrite:True}."))
    if not overwrite and not _is_replaceable(output):
        noun = output.kind.partition("/")[0]
        raise output.refusal(
            Message(
                "it exists, and amlfast did not write it as this kind of {noun}, or it has been changed "
                "since. Choose another name, or pass {overwrite:True}.",
                noun=noun,
            )
        )


def _is_replaceable(output: Output) -> bool:
    target = output.target
    try:
        # An empty file, such as `mktemp` makes, holds nothing to lose.
        if not target.stat().st_size:
            return True
        if output.proof:
            return output.proof(target)
        return any(output.kind in (kind, kind.partition("/")[0]) for kind in kinds_of(target))
    except OSError:
        return False
