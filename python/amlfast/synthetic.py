"""Writing a synthetic file shaped like IBM's AMLworld.

It has the published files' widths, mix of currencies and formats, hub accounts, loose time order,
and shortcuts to the label: most laundering is ACH, and the sparse last days are mostly laundering.
It has no laundering patterns, so it suits tests and benchmarks, and no claim about a model.

Rows are made in batches, as fixed-width records whose padding is then deleted.
"""

import os
import re
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from amlfast import limits
from amlfast.arguments import between, whole_number
from amlfast.engine import default_threads, keep_freed_memory
from amlfast.errors import OptionError
from amlfast.messages import Message
from amlfast.options import ReadOptions
from amlfast.outputs.atomic import atomic_file
from amlfast.outputs.rule import Output, StrPath
from amlfast.parameters import About
from amlfast.scan.progress import Progress
from amlfast.wording import counted, printable

Array = NDArray[Any]

_HEADER = (
    b"Timestamp,From Bank,Account,To Bank,Account,Amount Received,Receiving Currency,"
    b"Amount Paid,Payment Currency,Payment Format,Is Laundering\n"
)
_BATCH = 1 << 15
# Each currency's share of rows in percent, and its units to the dollar. Bitcoin is last.
_CURRENCIES = {
    "US Dollar": (37, 1),
    "Euro": (23, 0.85),
    "Swiss Franc": (4.6, 0.92),
    "Yuan": (4.2, 6.7),
    "Shekel": (3.8, 3.4),
    "Rupee": (3.7, 73),
    "UK Pound": (3.6, 0.77),
    "Yen": (3.1, 105),
    "Ruble": (3.1, 78),
    "Canadian Dollar": (2.8, 1.3),
    "Australian Dollar": (2.7, 1.4),
    "Mexican Peso": (2.2, 21),
    "Saudi Riyal": (1.8, 3.75),
    "Brazil Real": (1.4, 5.6),
    "Bitcoin": (0, 8.4e-5),
}
# HI-Small's rows, and its laundering rows, of each format. Bitcoin is last.
_FORMATS = {
    "Reinvestment": (481_056, 0),
    "Cheque": (1_864_331, 324),
    "Credit Card": (1_323_324, 206),
    "ACH": (600_797, 4_483),
    "Cash": (490_891, 108),
    "Wire": (171_855, 0),
    "Bitcoin": (146_091, 56),
}
_BUSY_MINUTES, _LATE_MINUTES = 10 * 1440, 8 * 1440
_LATE_RATE, _LATE_SHARE_OF_POSITIVES = 0.59, 0.127


@dataclass(frozen=True)
class Synthetic:
    """The file that `synth` wrote.

    Attributes:
        path: Where it is.
        rows: How many rows it has, not counting the header.
        positives: How many of them are laundering.
        bytes: Its size.
        seed: The seed that gives it again.

    Example:
        >>> made = amlfast.synth("synthetic.csv", rows=10_000)
        >>> drawn = amlfast.sample(made.path, seed=1, per_class=made.positives)
    """

    path: str
    rows: int
    positives: int
    bytes: int
    seed: int

    def __str__(self) -> str:
        return (
            f"Wrote {printable(self.path)}: {counted(self.rows, 'synthetic row')}, "
            f"{self.positives:,} of them laundering ({self.bytes / 1e6:,.1f} MB, seed {self.seed})."
        )


def _table(texts: Iterable[str]) -> Array:
    return np.array([text.encode() for text in texts])


def _weighted(weights: Iterable[float]) -> Array:
    """A table that turns a uniform index below 2^14 into one with these weights."""
    edges = np.cumsum(list(weights), dtype=float)
    return np.searchsorted(edges / edges[-1], (np.arange(1 << 14) + 0.5) / (1 << 14))


def _joined(columns: list[Array]) -> Array:
    return np.rec.fromarrays(columns).view(f"S{sum(column.itemsize for column in columns)}", np.ndarray)


class _Maker:
    def __init__(self, rows: int, seed: int, base_rate: float) -> None:
        self.rows, self.seed, self.base_rate = rows, seed, base_rate
        minutes = np.datetime64("2022-09-01T00:00") + np.arange(_BUSY_MINUTES + _LATE_MINUTES, dtype="m8[m]")
        self.times = _table(
            f"{text},".replace("-", "/").replace("T", " ") for text in minutes.astype(str).tolist()
        )
        self.currencies, self.formats = _table(f",{name}," for name in _CURRENCIES), _table(_FORMATS)
        self.labels = _table([",0\n", ",1\n"])
        self.rates = np.array([rate for _, rate in _CURRENCIES.values()])
        self.currency_odds = _weighted(share for share, _ in _CURRENCIES.values())
        self.format_odds = np.array([_weighted(odds) for odds in zip(*_FORMATS.values(), strict=True)])
        # Groups of four digits: those that lead a number, those within it, and a lone zero.
        self.digits = _table(
            [*(str(n or "") for n in range(10_000)), *(f"{n:04}" for n in range(10_000)), "0"]
        )
        self.cents = _table(f".{n:02}" for n in range(100))

        # An account's place in the table is its rank in activity, so the first few are hubs.
        count = min(max(rows // 10, 50), 1 << 21)
        rng = self.random(0)
        banks = _table(f"0{int(n)}," for n in 10 ** rng.triangular(0.8, 5.0, 5.4, 4096))
        numbers = rng.choice(1 << 25, count, replace=False) * 16 + (1 << 35) + (rng.random(count) < 0.03)
        hexadecimal = _table("0123456789ABCDEF")
        places = [hexadecimal[numbers >> shift & 15] for shift in range(32, -4, -4)]
        self.accounts = _joined([banks[rng.integers(len(banks), size=count)], *places, np.full(count, b",")])

    def random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed % 2**64, stream])

    def amount(self, dollars: Array, currency: Array) -> list[Array]:
        bitcoin = currency == len(_CURRENCIES) - 1
        millionths = (np.minimum(dollars * self.rates[currency], 9e11) * 1e6).astype(np.int64)
        millionths = np.maximum(millionths, np.where(bitcoin, 1, 10_000))
        groups = [millionths // 10**power for power in (14, 10, 6, 4, 0)]
        high, middle, low, cents, rest = (
            groups[0],
            *(b - a * n for a, b, n in zip(groups, groups[1:], (10_000, 10_000, 100, 10_000), strict=False)),
        )
        return [
            self.digits[high],
            self.digits[middle + 10_000 * (high > 0)],
            self.digits[low + 10_000 * (groups[1] > 0) + 20_000 * (groups[2] == 0)],
            self.cents[cents],
            self.digits[(rest + 10_000) * bitcoin],
        ]

    def batch(self, start: int) -> tuple[bytes, int]:
        """The rows from `start`, and how many of them are laundering."""
        count, rng = min(_BATCH, self.rows - start), self.random(1 + start)

        def below(limit: int) -> Array:
            return rng.integers(limit, size=count)

        place = np.arange(start, start + count) / self.rows
        late_share = self.base_rate * _LATE_SHARE_OF_POSITIVES / _LATE_RATE if self.base_rate < 0.1 else 0
        late = place >= 1 - late_share
        usual_rate = (self.base_rate - late_share * _LATE_RATE) / (1 - late_share)
        label = (rng.random(count) < np.where(late, _LATE_RATE, usual_rate)).astype(np.intp)
        # As in the published files, rows come in half-hours, in no order within each.
        minute = (place * _BUSY_MINUTES).astype(np.intp) // 30 * 30 + below(30)
        minute[late] = _BUSY_MINUTES + rng.integers(_LATE_MINUTES, size=int(late.sum()))

        form = self.format_odds[label, below(1 << 14)]
        paid_in = np.where(
            form == len(_FORMATS) - 1, len(_CURRENCIES) - 1, self.currency_odds[below(1 << 14)]
        )
        exchanged = (below(70) == 0) & (label == 0)
        received_in = np.where(exchanged, self.currency_odds[below(1 << 14)], paid_in)
        normal = rng.standard_normal(count)
        dollars = np.exp(np.where(label, 8.7 + 1.6 * normal, 6.8 + 3.0 * normal))
        sender = np.where(below(16) == 0, below(3), rng.random(count) ** 2 * len(self.accounts)).astype(
            np.intp
        )
        receiver = np.where(form == 0, sender, below(len(self.accounts)))
        columns = [
            *(self.times[minute], self.accounts[sender], self.accounts[receiver]),
            *(*self.amount(dollars, received_in), self.currencies[received_in]),
            *(*self.amount(dollars, paid_in), self.currencies[paid_in]),
            *(self.formats[form], self.labels[label]),
        ]
        # Unlike `bytes.translate`, a mask lets other threads run.
        padded = _joined(columns).view(np.uint8)
        return padded[padded != 0].tobytes(), int(label.sum())

    def batches(self, threads: int) -> Generator[tuple[bytes, int]]:
        with ThreadPoolExecutor(threads) as pool:
            waiting: deque[Future[tuple[bytes, int]]] = deque()
            for start in range(0, self.rows, _BATCH):
                waiting.append(pool.submit(self.batch, start))
                if len(waiting) > threads:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)


def _parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?) ?([KMGT]?)B?", text.upper())
    if not match:
        raise ValueError("give a size such as 300MB or 3GB")
    return int(float(match[1]) * 1000 ** ["", "K", "M", "G", "T"].index(match[2]))


def synth(
    path: StrPath,
    rows: int | None = None,
    *,
    size: Annotated[int | None, About(metavar="SIZE", parse=_parse_size)] = None,
    seed: int = 0,
    base_rate: float = 0.001,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Synthetic:
    """Write a synthetic CSV file shaped like AMLworld.

    Args:
        path: The file to write.
        rows: How many rows. The default is 1,000,000.
        size: About how many bytes, instead of `rows`. The command also takes 300MB or 3GB.
        seed: The same arguments and seed give the same file, under one version of numpy.
        base_rate: The share of rows that are laundering.
        overwrite: Replace a file that is not an unchanged output of the same kind.
        threads: How many threads to use. The default is one for each core, up to four.
        progress: Whether to show a progress bar. By default terminals and notebooks get one.

    Example:
        >>> made = amlfast.synth("synthetic.csv", rows=10_000, base_rate=0.02)
    """
    seed, options = whole_number("seed", seed), ReadOptions(threads=threads)
    base_rate = between("base_rate", base_rate, 0, 1, closed=True)
    if rows is not None and size is not None:
        raise OptionError(Message("Give {rows} or {size}, not both."))
    width = len(_Maker(1 << 20, seed, base_rate).batch(0)[0]) / _BATCH if size is not None else 95
    if size is not None:
        rows = max(1, round(whole_number("size", size, 1, int(limits.VALID_ROWS * width)) / width))
    rows = whole_number("rows", 1_000_000 if rows is None else rows, 1, limits.VALID_ROWS)

    positives = 0
    keep_freed_memory()
    batches = _Maker(rows, seed, base_rate).batches(options.threads or min(default_threads(), 4))
    with (
        atomic_file(Output(path, "synthetic file"), overwrite=overwrite) as file,
        Progress("synthetic rows", round(rows * width), progress) as bar,
        closing(batches),
    ):
        written = file.write(_HEADER)
        for data, count in batches:
            written, positives = written + file.write(data), positives + count
            bar.update(written)
    return Synthetic(os.fspath(path), rows, positives, written, seed)
