"""Every message that names an option is a `Message`, so that the command can spell it as a flag."""

import ast
import inspect
import pickle
import re
import string
from pathlib import Path

import pytest

import amlfast
from amlfast.cli.commands import COMMANDS
from amlfast.messages import Message, Place
from amlfast.parameters import parameters_of

PACKAGE = Path(amlfast.__file__).parent
FILES = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))


def option_names():
    """The parameters of the public functions, of the public types' methods, and of the commands."""
    exports = [getattr(amlfast, name) for name in amlfast.__all__]
    members = [each for kind in filter(inspect.isclass, exports) for each in inspect.getmembers(kind)]
    methods = [method for name, method in members if not name.startswith("_")]
    functions = filter(inspect.isfunction, [*exports, *methods, *(each.finish for each in COMMANDS.values())])
    return {parameter.name for function in functions for parameter in parameters_of(function)} - {"self"}


OPTIONS = option_names()
# A name after a bracket or a comma belongs to a line of Python, as in sample(path, history=20).
NAMED = re.compile(rf"(?:^|(?<=\s))({'|'.join(OPTIONS)})=(?!=)")
PYTHON_CALL = re.compile(r"\w\([^()]*\)")


def is_text(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def takes_template(node):
    return isinstance(node, ast.FunctionDef) and "template" in arguments_of(node)


def arguments_of(function):
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    return [name for name in names if name not in ("self", "cls")]


def calls_in(node):
    return [each for each in ast.walk(node) if isinstance(each, ast.Call)]


def message_makers():
    """`Message`, and each function that hands it a `template`: its position, and the fields it adds."""
    makers = {"Message": (0, set())}
    for file in FILES:
        for function in filter(takes_template, ast.walk(ast.parse((PACKAGE / file).read_bytes()))):
            for call in calls_in(function):
                if ast.unparse(call.func) == "Message":
                    added = {keyword.arg for keyword in call.keywords if keyword.arg}
                    makers[function.name] = (arguments_of(function).index("template"), added)
    return makers


MAKERS = message_makers()


def faults_of_template(template, given):
    # A constant table of templates is the package's own text too.
    if isinstance(template, ast.Subscript) and ast.unparse(template.value).isupper():
        return
    if not is_text(template):
        yield "the template is not a literal"
        return
    for _, field, advice, _ in string.Formatter().parse(template.value):
        # None among the keywords is a `**values`, which may give any field.
        if field is not None and field not in given | OPTIONS and None not in given:
            yield f"{{{field}}} is neither given nor an option"
        if re.search(r"\{\w+\}", advice or ""):
            yield f"a field inside {{{field}:...}} is not filled in: pass an Option"


def faults_of(code):
    """Each fault, after its line number."""
    tree = ast.parse(code)
    nodes = list(ast.walk(tree))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if is_text(node) and node not in docstrings:
            names = NAMED.findall(PYTHON_CALL.sub("", node.value))
            yield from (f"{node.lineno}: {name}= is plain text" for name in names)
    forwarding = {call for function in filter(takes_template, nodes) for call in calls_in(function)}
    for call in calls_in(tree):
        position, added = MAKERS.get(ast.unparse(call.func).rpartition(".")[2], (len(call.args), set()))
        for template in call.args[position : position + 1]:
            if call not in forwarding or ast.unparse(template) != "template":
                given = added | {keyword.arg for keyword in call.keywords}
                yield from (f"{call.lineno}: {fault}" for fault in faults_of_template(template, given))


@pytest.mark.parametrize("file", FILES)
def test_options_are_named_only_as_fields_of_a_message(file):
    assert list(faults_of((PACKAGE / file).read_text(encoding="utf-8"))) == []


@pytest.mark.parametrize(
    ("code", "faults"),
    [
        ('fail("Pass dayfirst=True.")', 1),
        ('fail(f"{path}: pass label={name} or schema=.")', 2),
        ('Message("Pass label=.")', 1),
        ('Message(f"{text}")', 1),
        ("Message(template, place=place)", 1),
        ('Message("{plcae}: pass {label}.", place=place)', 1),
        ('Message("Pass {label:{name}}.", name=name)', 1),
        ('Message("{place}: pass {dayfirst:True}.", place=place)', 0),
        ('def f():\n    """Takes label=."""', 0),
        ('fail("Call sample(path, 1, history=20).")', 0),
    ],
)
def test_the_search_finds_each_kind_of_fault(code, faults):
    assert len(list(faults_of(code))) == faults


def test_an_error_keeps_its_data_between_processes():
    place = Place("a.csv", 7, "when")
    message = Message("{place}: pass {dayfirst:True} or {schema}.", place=place)
    error = pickle.loads(pickle.dumps(amlfast.SourceError(message, kind="day_order")))
    assert str(error) == 'a.csv, line 7, column "when": pass dayfirst=True or schema=.'
    assert (error.option, error.options) == ("dayfirst", ["dayfirst", "schema"])
    assert (error.place, error.kind) == (place, "day_order")
