"""The sections of a report on groups and on periods."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from amlfast.reports.axes import natural_order
from amlfast.reports.document import Block, Bullets, Figures, Paragraph, Section, Table
from amlfast.scoring.inputs.divisions import MISSING
from amlfast.scoring.results import charts, display
from amlfast.scoring.results.display import short_name
from amlfast.scoring.results.experiment import Experiment
from amlfast.scoring.statistics.groups import FEW_ROWS, Contrast, GroupScorecard

_GROUPS_SHOWN, _PERIODS_SHOWN = 30, 62
_SHORT = {"recall": "recall", "fpr": "FPR", "auc": "AUC"}
Cards = Mapping[str, GroupScorecard]


def group_sections(result: Experiment, heading: str = "Groups") -> list[Section]:
    if not result.groups:
        return []
    names, counts = result.group_names(), result.groups.counts()
    # As under typology, where only suspicious rows have a value.
    of_positives = len(counts) > 1 and counts.get(MISSING, {}).get("negatives") == result.negatives
    chosen = [
        name
        for name in result.groups.foremost(_GROUPS_SHOWN)
        if counts[name]["positives"] or not of_positives
    ]
    chosen.sort(key=lambda name: (name == MISSING, natural_order(names[name])))
    cards = {names[name]: result.groups[name] for name in chosen}
    blocks = [_findings(result, cards)]
    if len(result.groups) > _GROUPS_SHOWN:
        blocks.append(
            Paragraph(
                f"Of {len(result.groups):,} groups, these {len(cards)} differ from the others or hold "
                "the most mistakes."
            )
        )
    noun = result.grouped_by or "Group"
    if of_positives:
        table = _table(cards, noun, ["recall"] if result.has_answers else [], sizes=["positives"])
        blocks += [
            table,
            *_small_note(cards),
            Figures(charts.slice_intervals(result, cards, "group", ["recall"])),
        ]
        return [Section(heading, blocks)]
    blocks += _main_blocks(result, cards, noun, "group")
    return [Section(heading, blocks), *_more(f"{heading} in detail", [_mix_table(result, cards, noun)])]


def period_sections(result: Experiment) -> list[Section]:
    if not result.periods:
        return []
    cards = {str(name): result.periods[name] for name in list(result.periods)[-_PERIODS_SHOWN:]}
    blocks = _main_blocks(result, cards, "Period", "period")
    if len(cards) < len(result.periods):
        blocks.insert(0, Paragraph(f"These are the last {len(cards)} of {len(result.periods):,} periods."))
    titles = list(display.further_figures(result))
    figures = {name: display.further_figures(card) for name, card in cards.items()}
    rows = [
        [name, *(display.cell(own[title]) if title in own else "" for title in titles)]
        for name, own in figures.items()
    ]
    further = display.without_blank_columns(Table(["Period", *titles], rows, caption="Further figures"))
    return [
        Section("Periods", blocks),
        *_more("Periods in detail", [_mix_table(result, cards, "Period"), further]),
    ]


def _more(heading: str, tables: Sequence[Table]) -> list[Section]:
    filled = [table for table in tables if len(table.header) > 1]
    return [Section(heading, filled, detail=True)] if filled else []


def _main_blocks(result: Experiment, cards: Cards, header: str, noun: str) -> list[Block]:
    paths = display.measured(result, display.PORTABLE)
    table = _table(cards, header, paths, sizes=["positives", "negatives"])
    return [table, *_small_note(cards), Figures(charts.slice_intervals(result, cards, noun, paths))]


def _mix_table(result: Experiment, cards: Cards, noun: str) -> Table:
    """The figures that depend on each one's share of suspicious rows."""
    paths = ["sample.alert_rate", "sample.error_rate", "sample.average_precision"]
    caption = "On this sample only"
    if result.population:
        paths = ["population.precision", "population.alerts_per_10k", "population.average_precision"]
        caption = "At each one's own base rate"
        if result.base_rate.observed:
            paths.append("sample.error_rate")
    return _table(cards, noun, display.measured(result, paths), caption=caption)


def _table(
    cards: Cards, noun: str, paths: Sequence[str], *, sizes: Sequence[str] = (), caption: str = ""
) -> Table:
    titles = {"positives": "Suspicious", "negatives": "Normal"}
    rows = [
        [
            f"{short_name(name)} *" if sizes and card.too_small else short_name(name),
            *(f"{getattr(card, size):,}" for size in sizes),
            *(display.cell(attrgetter(path)(card)) for path in paths),
        ]
        for name, card in cards.items()
    ]
    header = [noun, *(titles[size] for size in sizes), *map(display.title, paths)]
    return display.without_blank_columns(Table(header, rows, caption=caption))


def _small_note(cards: Cards) -> list[Block]:
    if not any(card.too_small for card in cards.values()):
        return []
    return [
        Paragraph(f"A * or a hollow point marks one too small to judge: under {FEW_ROWS} answers in a class.")
    ]


def _findings(result: Experiment, cards: Cards) -> Block:
    names = result.group_names()
    claims = [
        _claim(names[name], metric, contrast)
        for name, metric, contrast in result.groups.claims()
        if names[name] in cards
    ]
    if claims:
        return Bullets(claims)
    if result.groups.tested:
        return Paragraph("There is no clear difference between the groups.")
    return Paragraph("There are too few rows to test for a difference between the groups.")


def _claim(name: str, metric: str, contrast: Contrast) -> str:
    return (
        f"{short_name(name)} has a clearly {contrast.verdict} {_SHORT[metric]} than the other groups "
        f"together: {display.number(contrast.value)} against {display.number(contrast.others)} "
        f"(adjusted p {display.p_value(contrast.p_adjusted)})."
    )
