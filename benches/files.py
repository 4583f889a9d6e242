"""The benchmark inputs, made on first use and kept in `DATA`. All but `real_excerpts` are synthetic."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

import amlfast
from timing import DATA

SIZE = 300_000_000
AMLWORLD = {
    "t": pl.Datetime("us"),
    "from_bank": pl.UInt32,
    "from_account": pl.String,
    "to_bank": pl.UInt32,
    "to_account": pl.String,
    "received": pl.Float64,
    "received_in": pl.String,
    "paid": pl.Float64,
    "paid_in": pl.String,
    "format": pl.String,
    "label": pl.UInt8,
}


@dataclass
class Case:
    """A file, with what each side needs to know to type every column of it."""

    path: object
    types: dict
    label: str = "label"
    options: dict = field(default_factory=dict)
    polars_options: dict = field(default_factory=dict)
    # Polars expressions for columns that its reader cannot type by itself.
    conversions: tuple = ()
    time_format: str = "%Y/%m/%d %H:%M"


def made(name, write):
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        write(draft := DATA / f"draft-{name}")
        draft.rename(path)
    return path


def amlworld(size=SIZE, base_rate=0.001):
    path = made(
        f"amlworld-{size}-{base_rate}.csv", lambda path: amlfast.synth(path, size=size, base_rate=base_rate)
    )
    return Case(path, AMLWORLD)


def repeated(name, text, size=SIZE):
    """The header of `text()`, then its rows over and over."""

    def write(path):
        header, rows = text().encode().split(b"\n", 1)
        path.write_bytes(header + b"\n" + rows * (size // len(rows) + 1))

    return made(f"{name}.csv", write)


def reshaped(name, change, **polars_options):
    """AMLworld's lines, each changed by `change(cells, index)`."""

    def text():
        lines = amlworld(30_000_000).path.read_text().splitlines()
        return "".join(change(line.split(","), index) for index, line in enumerate(lines))

    return Case(repeated(name, text), AMLWORLD, polars_options=polars_options)


def dirty(cells, index):
    if index % 100 == 50:
        column, value = [(0, "2022/02/30 00:00"), (1, "01x"), (5, "n/a"), (7, "1.2.3")][index // 100 % 4]
        cells[column] = value
    return ",".join(cells) + "\n"


def iso(cells, index):
    time = cells[0].replace("/", "-").replace(" ", "T") + f":{index % 60:02}" if index else cells[0]
    return ",".join([time, *cells[1:]]) + "\n"


def accented(cells, _):
    return ",".join(cells).replace("Euro", "Евро").replace("Dollar", "Dólar").replace("Cheque", "支票") + "\n"


def one_percent_dirty():
    case = reshaped("dirty", dirty, ignore_errors=True)
    case.options = {"max_invalid": 0.05}
    return case


class Columns:
    """Random columns for files shaped like other data sets."""

    def __init__(self, rows):
        self.rows, self.rng = rows, np.random.default_rng(1)

    def pick(self, *values, p=None):
        return pl.Series(values).gather(self.rng.choice(len(values), self.rows, p=p))

    def label(self, no=0, yes=1):
        return self.pick(no, yes, p=[0.998, 0.002])

    def integers(self, low, high):
        return pl.Series(self.rng.integers(low, high, self.rows))

    def amounts(self, mean=4):
        return pl.Series(self.rng.lognormal(mean, 2, self.rows).round(2))

    def normal(self, digits, mean=0, spread=1):
        return pl.Series(self.rng.normal(mean, spread, self.rows).round(digits))

    def times(self, days, start="2019-01-01", ordered=True):
        seconds = self.rng.integers(0, days * 86_400, self.rows)
        return pl.Series(
            np.datetime64(start, "us") + (np.sort(seconds) if ordered else seconds).astype("m8[s]")
        )


def saml_d(c):
    times, currencies, places = c.times(20), ("UK pounds", "Euro", "Dirham"), ("UK", "UAE", "Spain")
    return {
        "Time": times.dt.time(),
        "Date": times.dt.date(),
        "Sender_account": c.integers(1e4, 1e10),
        "Receiver_account": c.integers(1e4, 1e10),
        "Amount": c.amounts(8),
        "Payment_currency": c.pick(*currencies),
        "Received_currency": c.pick(*currencies),
        "Sender_bank_location": c.pick(*places),
        "Receiver_bank_location": c.pick(*places),
        "Payment_type": c.pick("ACH", "Cash Deposit", "Cross-border"),
        "Is_laundering": c.label(),
        "Laundering_type": c.pick("Normal_Fan_Out", "Normal_Small_Fan_Out", "Normal_Cash_Deposits"),
    }


def paysim(c):
    def java(amounts):
        """Java writes ten million and more with an exponent."""
        return pl.Series([f"{x:.9E}".replace("E+0", "E") if x >= 1e7 else str(x) for x in amounts])

    return {
        "step": c.integers(1, 744).sort(),
        "type": c.pick("PAYMENT", "CASH_OUT", "CASH_IN", "TRANSFER"),
        "amount": c.amounts(10),
        "nameOrig": "C" + c.integers(1e7, 2e9).cast(str),
        "oldbalanceOrg": java(c.amounts(12)),
        "newbalanceOrig": java(c.amounts(12)),
        "nameDest": "M" + c.integers(1e7, 2e9).cast(str),
        "oldbalanceDest": java(c.amounts(12)),
        "newbalanceDest": java(c.amounts(12)),
        "isFraud": c.label(),
        "isFlaggedFraud": c.label(),
    }


def ulb(c):
    components = {f"V{index}": c.normal(15) for index in range(1, 29)}
    return {
        "Time": c.integers(0, 172_792).sort(),
        **components,
        "Amount": c.amounts(),
        "Class": c.label("0", "1"),
    }


def sparkov(c):
    return {
        "index": pl.Series(range(c.rows)),
        "trans_date_trans_time": c.times(90),
        "cc_num": c.integers(1e11, 5e18),
        "merchant": c.pick("fraud_Kub, Mann and Sons", "fraud_Lind-Buckridge", "fraud_Keeling Inc"),
        "category": c.pick("misc_net", "grocery_pos"),
        "amt": c.amounts(),
        "first": c.pick("Ann", "Edward"),
        "last": c.pick("Lee", "Sanchez"),
        "gender": c.pick("F", "M"),
        "street": c.pick("561 Perry Cove", "43039 Riley Greens Suite 393"),
        "city": c.pick("Orient", "Boulder"),
        "state": c.pick("NC", "WA"),
        "zip": c.integers(1000, 99_999),
        "lat": c.normal(4, 38, 5),
        "long": c.normal(4, -90, 13),
        "city_pop": c.integers(20, 1e6),
        "job": c.pick("Psychologist, counselling", "Patent attorney", "Film editor"),
        "dob": c.times(29_000, "1925-01-01", ordered=False).dt.date(),
        "trans_num": pl.Series([c.rng.bytes(16).hex() for _ in range(c.rows)]),
        "unix_time": c.integers(1.3e9, 1.4e9),
        "merch_lat": c.normal(6, 38, 5),
        "merch_long": c.normal(6, -90, 13),
        "is_fraud": c.label(),
    }


def tabformer(c):
    times = c.times(7000, "2001-01-01")
    return {
        "User": c.integers(0, 2000).sort(),
        "Card": c.integers(0, 5),
        "Year": times.dt.year(),
        "Month": times.dt.month(),
        "Day": times.dt.day(),
        "Time": times.dt.to_string("%H:%M"),
        "Amount": c.pick("$", "$-", p=[0.95, 0.05]) + c.amounts().cast(str),
        "Use Chip": c.pick("Swipe Transaction", "Chip Transaction"),
        "Merchant Name": c.integers(-9e18, 9e18),
        "Merchant City": c.pick("La Verne", "ONLINE"),
        "Merchant State": c.pick("CA", "TX", None),
        "Zip": c.pick(91750.0, 75002.0, None),
        "MCC": c.integers(1000, 9999),
        "Errors?": c.pick(None, "Technical Glitch", "Bad PIN,Insufficient Balance", p=[0.984, 0.015, 0.001]),
        "Is Fraud?": c.label("No", "Yes"),
    }


def elliptic(c):
    return {"txId": c.integers(1e6, 4e8), "class": c.pick("unknown", "2", "1", p=[0.77, 0.21, 0.02])}


def sparse(c):
    values = {f"V{index}": c.amounts(1).set(c.integers(0, 4) > 0, None) for index in range(392)}
    return {"TransactionID": pl.Series(range(c.rows)), "isFraud": c.label(), **values}


def prose(c):
    words = ("The payment, ", "was flagged ", 'as "urgent" ', "by the branch.\n", "No invoice was found. ")
    text = sum((c.pick(*words) for _ in range(40)), c.pick("Note: "))
    return {"number": pl.Series(range(c.rows)), "text": text, "label": c.label()}


def shaped(columns, label, rows=200_000, types=None, conversions=(), declare=False):
    def text():
        written = pl.DataFrame(columns(Columns(rows))).write_csv(
            datetime_format="%Y-%m-%d %H:%M:%S", time_format="%H:%M:%S"
        )
        return written.replace(",0\n", ',"0"\n').replace(",1\n", ',"1"\n') if columns is ulb else written

    types = {**pl.DataFrame(columns(Columns(9))).schema, **(types or {})}
    fields = [
        {"name": name, "type": "number" if kind.is_numeric() else "string"} for name, kind in types.items()
    ]
    options = {"schema": {"fields": fields, "label": label}} if declare else {}
    return Case(repeated(columns.__name__, text), types, label, options, {}, conversions, "%Y-%m-%d %H:%M:%S")


BALANCES = dict.fromkeys(["oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"], pl.Float64)
TABFORMER = (pl.col("Amount").str.strip_prefix("$").cast(pl.Float64), pl.col("Time").str.to_time("%H:%M"))


def with_cells(name, changes, **polars_options):
    """AMLworld, with the cells of some columns changed by a function of their text and their row."""

    def change(cells, index):
        for column, function in changes.items() if index else ():
            cells[column] = function(cells[column], index)
        return ",".join(cells) + "\n"

    return reshaped(name, change, **polars_options)


def dated(name, pattern):
    def write(text, _):
        return datetime.fromisoformat(text.replace("/", "-")).strftime(pattern).upper()

    # Polars's reader knows none of these forms.
    parsed = pl.col("t").str.to_datetime(pattern)
    return replace(with_cells(name, {0: write}), types=AMLWORLD | {"t": pl.String}, conversions=(parsed,))


def epoch_milliseconds():
    case = with_cells("epoch", {0: lambda _, index: str(1_662_019_200_000 + index * 977)})
    return replace(case, types=AMLWORLD | {"t": pl.Int64})


def escaped():
    """Polars knows no escape. It takes these quotes for text, which is in its favour."""
    payee = {9: lambda text, index: f'"{text} \\"Blue\\""' if index % 10 == 1 else text}
    return with_cells("escaped", payee, quote_char=None)


def loosely(case, **amounts):
    """`case` under AMLworld's preset, with other rules for its amounts."""
    schema = amlfast.schema(amlworld(1_000_000).path)
    for each in schema["fields"]:
        if each["type"] == "number":
            each.update(amounts, constraints={})
    return replace(case, options={"schema": schema})


def parentheses():
    case = with_cells("parentheses", {7: lambda text, index: f"({text})" if index % 2 else text})
    negative = pl.col("paid").str.strip_suffix(")").str.replace("(", "-", literal=True).cast(pl.Float64)
    case = replace(case, types=AMLWORLD | {"paid": pl.String}, conversions=(negative,))
    return loosely(case, bareNumber=False)


def nulls():
    case = with_cells("nulls", {7: lambda text, index: text if index % 4 else "\\N"}, null_values="\\N")
    return loosely(case, missingValues=["", "\\N"])


def float_banks():
    case = with_cells("float-banks", dict.fromkeys((1, 3), lambda text, _: f"{int(text)}.0"))
    return replace(case, types=AMLWORLD | dict.fromkeys(("from_bank", "to_bank"), pl.Float64))


def y_and_n():
    case = with_cells("y-n", {10: lambda text, _: "NY"[int(text)]})
    return replace(case, types=AMLWORLD | {"label": pl.String})


EXPORTS = {
    "Oracle's dates": lambda: dated("oracle", "%d-%b-%y %I.%M.%S %p"),
    "SAS's dates": lambda: dated("sas", "%d%b%Y:%H:%M:%S"),
    "`date_format=`": lambda: replace(
        dated("two-digit-years", "%m/%d/%y %H:%M"), options={"date_format": "%m/%d/%y %H:%M"}
    ),
    "epoch milliseconds": epoch_milliseconds,
    "backslash escapes": escaped,
    "amounts in parentheses": parentheses,
    "25% `\\N`": nulls,
    "banks as `10.0`": float_banks,
    "Y/N labels": y_and_n,
}
FORMS = {
    "as published": amlworld,
    "CRLF": lambda: reshaped("crlf", lambda cells, _: ",".join(cells) + "\r\n"),
    "all quoted": lambda: reshaped("quoted", lambda cells, _: '"' + '","'.join(cells) + '"\n'),
    "semicolons, decimal commas": lambda: reshaped(
        "semicolon",
        lambda cells, _: ";".join(cells).replace(".", ",") + "\n",
        separator=";",
        decimal_comma=True,
    ),
    "ISO dates": lambda: replace(reshaped("iso", iso), time_format="%Y-%m-%dT%H:%M:%S"),
    "1% dirty": one_percent_dirty,
    "non-ASCII text": lambda: reshaped("accented", accented),
    **EXPORTS,
    "50% positives": lambda: amlworld(base_rate=0.5),
    "SAML-D": lambda: shaped(saml_d, "Is_laundering"),
    "PaySim": lambda: shaped(paysim, "isFraud", types=BALANCES),
    "ULB": lambda: shaped(ulb, "Class", 40_000, {"Class": pl.UInt8}),
    "Sparkov": lambda: shaped(sparkov, "is_fraud", 80_000),
    "TabFormer": lambda: shaped(tabformer, "Is Fraud?", conversions=TABFORMER),
    "Elliptic (2 narrow columns)": lambda: shaped(elliptic, "class", 1_000_000),
    "394 sparse columns": lambda: shaped(sparse, "isFraud", 20_000, declare=True),
    "long quoted text with newlines": lambda: shaped(prose, "label", 30_000, declare=True),
}


def real_excerpts():
    """Public data, if AMLFAST_TEST_DATA names a folder that holds it."""
    if not (folder := os.environ.get("AMLFAST_TEST_DATA")):
        return

    def excerpt(name):
        return repeated(Path(name).stem, Path(folder, name).read_text)

    yield "HI-Small head", Case(excerpt("amlworld/HI-Small_head.csv"), AMLWORLD)
    path = excerpt("amlworld/HI-Small_all_positives.csv")
    yield "HI-Small from pandas", Case(path, AMLWORLD, time_format="%Y-%m-%d %H:%M:%S")
    types = {**pl.DataFrame(paysim(Columns(9))).schema, **BALANCES}
    yield "PaySim head", Case(excerpt("paysim/paysim_head.csv"), types, "isFraud")


def many_columns(count):
    def write(path):
        numbers = np.random.default_rng(0).normal(size=(100, count)).round(4)
        pl.DataFrame(numbers, names).with_columns(label=pl.int_range(100) % 2).write_csv(path)

    names = [f"c{index}" for index in range(count)]
    return Case(made(f"{count}-columns.csv", write), dict.fromkeys(names, pl.Float64) | {"label": pl.UInt8})


def shards(count=2000):
    def write(folder):
        folder.mkdir()
        header, *lines = amlworld().path.read_bytes().splitlines(keepends=True)
        for index in range(count):
            part = lines[len(lines) * index // count : len(lines) * (index + 1) // count]
            (folder / f"part-{index:04}.csv").write_bytes(header + b"".join(part))

    return sorted(made(f"{count}-shards", write).iterdir())


def packed(suffix):
    """AMLworld, packed by the usual tool at its default level."""
    source = amlworld(SIZE if suffix in ("gz", "zst", "zip") else SIZE // 10).path

    def write(path):
        if suffix == "zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.write(source, "transactions.csv")
            return
        tool = {"gz": shutil.which("pigz") or "gzip", "zst": "zstd", "bz2": "bzip2", "xz": "xz"}[suffix]
        with open(path, "wb") as file:
            subprocess.run([tool, "-c", source], stdout=file, check=True)

    return made(f"{source.name}.{suffix}", write)
