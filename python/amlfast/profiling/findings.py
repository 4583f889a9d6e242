"""What a reader should know before anything else, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from amlfast.profiling.columns import ColumnSummary
from amlfast.profiling.figures import ColumnProfile, Figure
from amlfast.profiling.periods import Period
from amlfast.profiling.rules import Rule
from amlfast.scan.result import Population
from amlfast.wording import counted, listed, percent, quoted

Kind = Literal[
    "one_class",
    "unlabelled",
    "leak",
    "rule",
    "no_rule",
    "period",
    "order",
    "identifier",
    "constant",
    "not_numbers",
]
_PERIODS_NAMED = 3
_REMARKS: dict[Kind, str] = {
    "identifier": "Taken for identifiers, since nearly every value differs",
    "constant": "The same in every row",
    "not_numbers": "Mostly numbers, with other cells that their figures leave out",
}


@dataclass(frozen=True)
class ProfileFinding:
    """Something in a file that could mislead a model, a judge or their reader.

    Attributes:
        kind: What it is about, such as "leak", "rule" or "unlabelled".
        text: The finding in words.
        columns: The keys of the columns that it concerns.

    Example:
        print([each.text for each in amlfast.profile("transactions.csv").findings if each.kind == "leak"])
    """

    kind: Kind
    text: str
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text


def share(figure: Figure) -> str:
    return percent(figure.value) if figure.exact else f"~{percent(figure.value)} ±{percent(figure.error)}"


def _said(rule: Rule) -> str:
    return f"({rule})" if '"' in str(rule) else f'"{rule}"'


def _flags(rule: Rule) -> str:
    return f"flags {share(rule.recall)} of suspicious rows and {share(rule.fpr)} of normal ones"


def about_labels(population: Population, rule: Rule | None) -> Iterator[ProfileFinding]:
    """`rule` is the one that best tells the labelled rows from the others."""
    if not (population.unlabelled and population.rows):
        return
    part = population.unlabelled / (population.rows + population.unlabelled)
    text = f"{percent(part)} of the rows have no label."
    if rule:
        text += (
            f" Labels are not spread at random: {_said(rule)} holds for {share(rule.recall)} of the labelled "
            f"rows and {share(rule.fpr)} of the others."
        )
    advice = (
        "The base rate and the rules here are those of the labelled rows alone. Review a sample of the rest."
    )
    yield ProfileFinding("unlabelled", f"{text} {advice}", (rule.column,) if rule else ())


def about_wording(columns: Sequence[ColumnProfile]) -> Iterator[ProfileFinding]:
    for column in columns:
        text = f"{quoted(column.title)} gives the label away: suspicious rows word it differently."
        yield ProfileFinding("leak", f"{text} Keep it from models and judges.", (column.key,))


def about_rules(
    population: Population, best: Rule | None, leaks: Sequence[Rule], revealing: Sequence[ColumnProfile]
) -> Iterator[ProfileFinding]:
    for rule in leaks:
        text = f"{quoted(rule.title)} gives the label away: the rule {_said(rule)} {_flags(rule)}."
        yield ProfileFinding("leak", f"{text} Keep it from models and judges.", (rule.column,))
    for column in revealing:
        if all(rule.column != column.key for rule in leaks):
            text = f"The schema marks {quoted(column.title)} as revealing the label."
            yield ProfileFinding("leak", f"{text} Keep it from models and judges.", (column.key,))
    other = " on the other columns" if leaks or revealing else ""
    if not (population.positives and population.negatives):
        absent = "labelled" if not population.rows else "normal" if population.positives else "suspicious"
        text = f"There is no {absent} row, so the classes cannot be compared."
        yield ProfileFinding("one_class", f"{text} Check the label column and its values.")
    elif best:
        text = f"The best one-column rule{other} is {_said(best)}: "
        text += f"balanced accuracy {share(best.balanced_accuracy)}."
        advice = "A model or a judge has to beat that, not 50%."
        yield ProfileFinding("rule", f"{text} It {_flags(best)}. {advice}", (best.column,))
    else:
        fewer = min((population.positives, "suspicious row"), (population.negatives, "normal row"))
        caveat = f" With {counted(*fewer)}, only a very strong one could show." if fewer[0] < 30 else ""
        yield ProfileFinding(
            "no_rule", f"No one-column rule{other} does better than chance can explain.{caveat}"
        )


def about_time(
    population: Population, odd: Sequence[Period], steps_back: int | None, time: Sequence[ColumnProfile]
) -> Iterator[ProfileFinding]:
    keys = tuple(column.key for column in time)
    for period in odd[:_PERIODS_NAMED]:
        when = f"{'On' if period.first == period.last else 'From'} {period}"
        if isinstance(period.first, int):
            when = f"Where {quoted(time[0].title)} is {period}"
        elsewhere = (population.positives - period.positives) / (population.rows - period.rows)
        text = (
            f"{when}, {percent(period.rate)} of rows are suspicious ({period.positives:,} of "
            f"{period.rows:,}), against {percent(elsewhere)} at other times."
        )
        advice = " A model may learn the date, and a split by time will differ in base rate."
        yield ProfileFinding("period", text + advice if period is odd[0] else text, keys)
    if len(odd) > _PERIODS_NAMED:
        yield ProfileFinding(
            "period", f"The rate is far off in {counted(len(odd) - _PERIODS_NAMED, 'more period')}.", keys
        )
    if steps_back:
        text = f"The rows are not in time order: time steps back at {counted(steps_back, 'row')}."
        yield ProfileFinding("order", f"{text} Split by time, not by position in the file.", keys)


def about_id_rules(rules: Sequence[Rule]) -> Iterator[ProfileFinding]:
    for rule in rules:
        text = (
            f"{quoted(rule.title)} looks like an identifier, yet its size goes with the label: {_said(rule)} "
            f"reaches a balanced accuracy of {share(rule.balanced_accuracy)}. That tells how the file was "
            "put together. Keep it from models and judges."
        )
        yield ProfileFinding("identifier", text, (rule.column,))


def remarks_on(column: ColumnSummary) -> Iterator[Kind]:
    rows, present = sum(column.rows), sum(column.present)
    if column.identifier:
        yield "identifier"
    if rows > 1 and column.distinct.value + (present < rows) == 1:
        yield "constant"
    if column.numbers and column.numbers.rows < present:
        yield "not_numbers"


def about_columns(remarks: Mapping[Kind, Mapping[str, str]]) -> Iterator[ProfileFinding]:
    """`remarks` has the keys and titles of the columns of each kind."""
    for kind, text in _REMARKS.items():
        if titles := remarks.get(kind):
            yield ProfileFinding(kind, f"{text}: {listed(titles.values(), 5)}.", tuple(titles))
