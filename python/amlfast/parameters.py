"""What a public function's signature says about its parameters, for its help and its command."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Unpack, get_args, get_origin


@dataclass(eq=False, repr=False)
class About:
    """What a type hint cannot say. Attach it with `Annotated`:

        size: Annotated[int | None, About(metavar="BYTES", parse=parse_size)] = None

    Attributes:
        help: What an entry of a TypedDict of options means. Other arguments are explained under `Args:`.
        check: For a reading option, a function of its name and value that raises `OptionError`.
        flags: Its flags, where they are not its name.
        metavar: What `--help` calls its value.
        parse: Turns a word of the command line into the value. A `ValueError` is shown to the user.
        count: For a list, exactly how many words follow each use of the flag.
        python_only: It gets no flag. Nor does an argument whose type has no form as text.
    """

    help: str = ""
    check: Callable[[str, object], object] | None = None
    flags: tuple[str, ...] = ()
    metavar: str | None = None
    parse: Callable[[str], object] | None = None
    count: int | None = None
    python_only: bool = False


def about(hint: object) -> About:
    extras = get_args(hint) if get_origin(hint) is Annotated else ()
    return next((extra for extra in extras if isinstance(extra, About)), About())


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    """Its parameters, with the entries of `**options: Unpack[...]` in the place of `options`."""
    found = {}
    for parameter in inspect.signature(function).parameters.values():
        if get_origin(parameter.annotation) is Unpack:
            (keywords,) = get_args(parameter.annotation)
            for name, hint in keywords.__annotations__.items():
                found[name] = inspect.Parameter(name, parameter.KEYWORD_ONLY, default=None, annotation=hint)
        else:
            found[parameter.name] = parameter
    return list(found.values())


def explain_options(function: Callable[..., object]) -> None:
    """End the docstring with the help of each option that is declared with one."""
    entries = ""
    for parameter in parameters_of(function):
        if help := about(parameter.annotation).help:
            sentences = help.replace(". ", ".\n        ")
            entries += f"\n    {parameter.name}: {sentences}"
    text = inspect.getdoc(function) or ""
    if not text.endswith(entries):
        function.__doc__ = f"{text}\n\nKeyword Args:{entries}"
