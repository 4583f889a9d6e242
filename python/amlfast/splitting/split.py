"""`split`: parts for training and testing that do not leak into each other."""

import contextlib
import math
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Unpack, get_args

from amlfast import limits
from amlfast.arguments import one_of, whole_number, wrong_value
from amlfast.errors import DataError, OptionError, ShortClassWarning, warn
from amlfast.messages import Message, Option
from amlfast.options import ReadKeywords, ReadOptions
from amlfast.outputs.atomic import StrPath
from amlfast.parameters import About
from amlfast.scan.batch import time_value
from amlfast.scan.csv_dataset import CsvDataset
from amlfast.scan.dataset import Dataset, input_files
from amlfast.scan.keys import GroupKey, KeyNames
from amlfast.scan.origins import recorded_options
from amlfast.scan.scratch import Scratch
from amlfast.schemas.layout import Needs
from amlfast.schemas.sidecar import MANIFEST_NAME
from amlfast.sources.shards import Source, find_shards
from amlfast.splitting.folder import atomic_folder
from amlfast.splitting.kinds import By, check_kind, key_is_needed, need_time
from amlfast.splitting.periods import Cuts, Gap, cut_times, gap_length, listed_cuts
from amlfast.splitting.placement import ByGroup, ByTime, Placement, Stratified
from amlfast.splitting.result import ClassCounts, Split, SplitPart
from amlfast.splitting.writing import Balance, Rebalancer, part_ending, write_parts
from amlfast.wording import counted, printable

# Working data beyond this goes to the disk.
_MEMORY = 32 << 20
_NAMES = {2: ("train", "test"), 3: ("train", "validation", "test")}


def split(
    path: Source,
    folder: StrPath,
    by: By | None = None,
    *,
    shares: Sequence[float] | None = None,
    folds: int | None = None,
    at: Annotated[Cuts | None, About(metavar="TIME")] = None,
    gap: Annotated[Gap | None, About(metavar="LENGTH")] = None,
    key: KeyNames | None = None,
    cell: float | None = None,
    balance_train: Balance | None = None,
    seed: int = 0,
    tolerance: float = 0.1,
    overwrite: bool = False,
    **options: Unpack[ReadKeywords],
) -> Split:
    """Write train.csv, validation.csv, test.csv and manifest.json into a new `folder`.

    Args:
        path: A CSV or Parquet file, folder, glob, URL or binary file object; a data frame; or a list.
        folder: A new or empty folder for the parts.
        by: The kind of split. The default is time where there is a time column, and stratified elsewhere.
        shares: Those of train, validation and test, or of train and test. The default is 60, 20, 20.
        folds: Make this many equal parts instead.
        at: Cut at these times instead, such as 2022-09-08. One starts the test part, two start validation
            and test, and more make folds.
        gap: Leave out the rows of this long before each cut, whose labels would not yet be known, such as
            30d or 12h. For a time that is a number, give a number.
        key: The groups to keep apart: a column or several, or sender, receiver or account. For a split by
            space, two coordinate columns.
        cell: The edge of a grid cell, in the unit of the coordinates.
        balance_train: Resample the training rows after the split, until the classes are equal.
        seed: The same rows and seed give the same parts.
        tolerance: How far groups may leave a part from its wanted size, as a share of that size.
        overwrite: Replace an earlier split, even if it has been changed.

    Example:
        parts = amlfast.split("transactions.csv", "parts", at="2022-09-08", gap="1d")
        print(parts["train"].period, parts["test"].period)
    """
    if by in ("stratified", "group", "space") and (at is not None or gap is not None):
        raise OptionError(Message('{at} and {gap} cut periods, so they need {by:"time"}.'))
    if at is not None:
        folds, shares = _parts_for_cuts(len(listed_cuts(at)), folds, shares)
    _check(by, key, cell, balance_train, folds, tolerance)
    folds = None if folds is None else whole_number("folds", folds, 2, limits.FOLDS)
    wanted, seed = _wanted(shares, folds), whole_number("seed", seed)
    settings = ReadOptions.of(options)
    if settings.executor is not None:
        raise OptionError(Message("split writes every row from this process, so leave out {executor}."))
    shards = find_shards(path, settings.storage_options)
    inputs = input_files(shards, settings)
    needs = Needs(undeclared_numbers=by == "space", plain_time=by in (None, "time"))
    target = Path(folder).expanduser().resolve()

    with (
        atomic_folder(folder, overwrite, inputs) as draft,
        contextlib.closing(Scratch(_MEMORY, draft)) as scratch,
        Dataset.open(shards, settings, needs, scratch=scratch) as source,
    ):
        layout = source.layout
        kind = by or ("time" if layout.schema.time or at is not None or gap is not None else "stratified")
        group_key, fractions = None, list(wanted.values())
        placement: Placement
        times: list[int | float] = []
        if kind == "time":
            need_time(layout, source.name)
            times = [] if at is None else cut_times(at, layout)
            placement = ByTime(
                source, fractions, scratch, times, 0 if gap is None else gap_length(gap, layout)
            )
            if times or placement.gaps:
                _refuse_empty_periods(source.name, placement, list(wanted))
        elif kind == "stratified":
            placement = Stratified(source, fractions, seed)
        elif key is None:
            raise key_is_needed(layout, source.name)
        else:
            group_key = GroupKey.of(key, cell, layout, source.name)
            placement = ByGroup(source, fractions, scratch, group_key, seed)

        reading = _reading(source, on_grid=by == "space")
        counts = [ClassCounts(*each) for each in placement.counts.tolist()]
        gaps, placed = [ClassCounts(*each) for each in placement.gaps], sum(each.rows for each in counts)
        off_shares = []
        if times:
            wanted = {name: Fraction(each.rows, placed) for name, each in zip(wanted, counts, strict=True)}
        else:
            off_shares = _judge_shares(
                source.name, placement, wanted, tolerance, strict=group_key is not None
            )
        rebalancer = balance_train and Rebalancer(balance_train, placement.counts[0].tolist(), seed)
        paths = [draft / f"{name}{part_ending(source)}" for name in wanted]
        files = write_parts(source, placement, rebalancer, paths, printable(str(folder)))

        assert source.first
        population = source.population
        parts = {}
        for index, (name, file) in enumerate(zip(wanted, files, strict=True)):
            resampled = bool(rebalancer) and index == 0
            parts[name] = SplitPart(
                **asdict(ClassCounts(*file.counts.tolist())),
                path=target / paths[index].name,
                wanted_share=float(wanted[name]),
                share=counts[index].rows / placed,
                before_balancing=counts[index] if resampled else None,
                rebalanced=resampled or population.rebalanced,
                period=placement.periods[index] if placement.periods else None,
                bytes=file.size,
                crc32=f"{file.crc32:08x}",
            )
        one_class = list(_lacking_a_class(parts))
        result = Split(
            folder=target,
            parts=parts,
            by=kind,
            by_default=by is None,
            key=group_key,
            folds=folds,
            time=list(layout.time_keys) if kind == "time" else [],
            at=list(map(time_value, times)),
            gap=str(gap) if gaps else None,
            gaps=gaps,
            seed=seed,
            balance_train=balance_train,
            notes=[*one_class, *off_shares, *placement.notes, *_about_gaps(gaps), *_about_source(source)],
            source=source.name,
            sources=source.first.origins,
            population=population,
            rejects=source.first.log.rejects,
            options=recorded_options(source.options),
            reading=reading,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            protected_paths=[*inputs, target / MANIFEST_NAME],
        )
        (draft / MANIFEST_NAME).write_bytes(result.to_json().encode())
    if one_class:
        warn(ShortClassWarning("\n".join(one_class)))
    return result


def _reading(source: Dataset, *, on_grid: bool) -> dict[str, Any]:
    """What the source's head settled, which the head of a part may not."""
    plan = source.layout.plan
    layouts = source.layouts if isinstance(source, CsvDataset) else [source.layout]
    # Shards cannot differ in it, but some may show none.
    orders = (layout.plan.dayfirst for layout in layouts if layout.plan.dayfirst is not None)
    # With no cell read as a number, nothing has settled the decimal mark.
    has_numbers = on_grid or any(column.kind in ("number", "integer") for column in plan.columns)
    return {
        "delimiter": plan.delimiter,
        "escape": plan.escape or False,
        "encoding": source.options.recoding,
        "decimal": plan.decimal if has_numbers else source.options.decimal,
        "dayfirst": next(orders, None),
        "trailing": plan.trailing,
        "schema": source.layout.schema.document,
    }


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf


def _check(by: Any, key: Any, cell: Any, balance_train: Any, folds: Any, tolerance: Any) -> None:
    check_kind(by, key, cell)
    if key is not None and by not in ("group", "space"):
        raise OptionError(
            Message('{key} names the groups to keep apart, so it needs {by:"group"} or {by:"space"}.')
        )
    if cell is not None and by != "space":
        raise OptionError(Message('{cell} sizes a grid, so it needs {by:"space"}.'))
    one_of("balance_train", balance_train, get_args(Balance))
    if balance_train and folds is not None:
        raise OptionError(
            Message(
                "Every fold is tested on in its turn, so none may be rebalanced. Leave out {balance_train}, "
                "and weight or resample the training folds of each turn."
            )
        )
    if not _is_number(tolerance):
        raise wrong_value("tolerance", "a share such as 0.1", tolerance)


def _wanted(shares: Any, folds: int | None) -> dict[str, Fraction]:
    """The share of each part, by its name."""
    if folds is not None:
        if shares is not None:
            raise OptionError(Message("Folds are of equal size, so give {folds} or {shares}, not both."))
        return {f"fold_{number + 1}": Fraction(1, folds) for number in range(folds)}
    given = [0.6, 0.2, 0.2] if shares is None else list(shares) if hasattr(shares, "__iter__") else []
    usable = len(given) in _NAMES and all(map(_is_number, given)) and given[0] and given[-1]
    if not usable or not any(math.isclose(sum(given), whole, rel_tol=1e-6) for whole in (1, 100)):
        wanted = "those of train, validation and test, or of train and test, and add up to 1 or to 100"
        raise wrong_value("shares", wanted, shares)
    exact = [Fraction(float(share)).limit_denominator(10**12) for share in given]
    return {name: share / sum(exact) for name, share in zip(_NAMES[len(exact)], exact, strict=True) if share}


def _parts_for_cuts(cuts: int, folds: object, shares: object) -> tuple[int | None, list[float] | None]:
    """The folds or shares that name the parts around so many named cuts."""
    if folds is not None or shares is not None:
        raise OptionError(Message("{at} settles the size of each part, so leave out {shares} and {folds}."))
    if not 0 < cuts < limits.FOLDS:
        raise OptionError(Message("{at} needs from 1 to {most} times.", most=limits.FOLDS - 1))
    return (None, [1 / (cuts + 1)] * (cuts + 1)) if cuts + 1 in _NAMES else (cuts + 1, None)


def _refuse_empty_periods(where: str, placement: ByTime, names: list[str]) -> None:
    if empty := [name for name, rows in zip(names, placement.counts, strict=True) if not rows.any()]:
        raise DataError(
            Message(
                "{where} runs from {first} to {last}, so {empty} would be empty. Choose other times for "
                "{at}, or a shorter {gap}.",
                where=where,
                first=placement.span[0],
                last=placement.span[1],
                empty=" and ".join(empty),
            )
        )


def _about_gaps(gaps: Sequence[ClassCounts]) -> Iterator[str]:
    if gaps:
        rows, positives = sum(each.rows for each in gaps), sum(each.positives for each in gaps)
        yield f"{counted(rows, 'row')}, {positives:,} of them suspicious, fell in a gap and are in no part."


def _judge_shares(
    where: str, placement: Placement, wanted: dict[str, Fraction], tolerance: float, *, strict: bool
) -> list[str]:
    """A note if the parts miss their shares. If `strict`, or if a part is empty, that is an error."""
    sizes = placement.counts.sum(axis=1).tolist()
    # The cuts give the shares, and each gap is then taken from the part before it.
    for index, in_gap in enumerate(placement.gaps):
        sizes[index] += sum(in_gap)
    total, pairs = sum(sizes), list(zip(sizes, wanted.values(), strict=True))
    # Less than a row is no miss, however small the file.
    misses = [
        float(off / (total * share)) for size, share in pairs if (off := abs(size - total * share)) >= 1
    ]
    if all(sizes) and max(misses, default=0) <= tolerance:
        return []
    got = "/".join(f"{size / total * 100:.3g}" for size in sizes)
    asked = "/".join(f"{float(share) * 100:.3g}" for share in wanted.values())
    if all(sizes) and not strict:
        return [f"The shares are {got}, not {asked}. {placement.obstacle}"]
    way_out: Message | str = "A part would be empty."
    if all(sizes):
        enough = Option("tolerance", f"{math.ceil(max(misses) * 100 + 1e-6) / 100:g}")
        way_out = Message("To take those shares, pass {enough}.", enough=enough)
    problem = f"{where} cannot be split {asked}: the nearest found is {got}."
    raise DataError(Message.join("\n", [Message.join(" ", [problem, way_out]), placement.obstacle]))


def _lacking_a_class(parts: dict[str, SplitPart]) -> Iterator[str]:
    for name, kind, rate in (("positives", "suspicious", "recall"), ("negatives", "normal", "false alarms")):
        if files := [part.path.name for part in parts.values() if not getattr(part, name)]:
            yield (
                f"No {kind} row is in {', '.join(files)}, so nothing can be learnt or measured there "
                f"about {rate}."
            )


def _about_source(source: Dataset) -> Iterator[str]:
    found = source.population
    if isinstance(source, CsvDataset) and len({layout.plan.delimiter for layout in source.layouts}) > 1:
        yield (
            "The shards differ in their separators, and the parts have that of the first. Numbers in columns "
            "that no schema declares keep their own decimal marks."
        )
    if found.rebalanced:
        yield (
            "The source was itself rebalanced, so no part has the true class ratio, and copies of one row "
            "may stand in two parts. Split the original file instead."
        )
    left_out = {"failed a check": found.rejected, "fell outside the window": found.outside}
    for why, rows in left_out.items():
        if rows:
            yield f"{counted(rows, 'row')} {why}, and went into no part."
