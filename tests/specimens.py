"""Small synthetic tables in the shape of each preset, and ways to save them."""

import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile
from compression import zstd
from datetime import datetime, timedelta

import amlfast

HEADER = [
    *("Timestamp", "From Bank", "Account", "To Bank", "Account", "Amount Received", "Receiving Currency"),
    *("Amount Paid", "Payment Currency", "Payment Format", "Is Laundering"),
]
TIME, FROM_BANK, FROM_ACCOUNT, RECEIVED, PAID, FORMAT, LABEL = 0, 1, 2, 5, 7, 9, 10
# A valid AMLworld record of each class, for files that are built by repeating them.
NORMAL = b"2022/09/01 00:20,010,8000EBD30,03208,8000F4580,3697.34,US Dollar,3697.34,US Dollar,Cheque,0\n"
SUSPICIOUS = NORMAL.replace(b"Cheque,0", b"ACH,1")
HEADER_LINE = ",".join(HEADER).encode() + b"\n"


def moment(index):
    """Each row is seven hours after the last, so that days past the 12th come early."""
    return datetime(2022, 9, 1, 0, 20) + timedelta(hours=7 * index)


def labels(count=120):
    return [int(index % 4 == 3) for index in range(count)]


def amlworld(classes=None):
    """A header, and a row for each of `classes`."""
    rng, table = random.Random(1), [list(HEADER)]
    for index, label in enumerate(labels() if classes is None else classes):
        sides = [text for _ in "ab" for text in (f"0{rng.randrange(9999)}", f"8{rng.randrange(16**8):08X}")]
        amounts = [f"{10 ** rng.uniform(0, 7):.2f}" for _ in "ab"]
        form = rng.choice(["ACH", "Cheque", "Credit Card"])
        when = f"{moment(index):%Y/%m/%d %H:%M}"
        table.append([when, *sides, amounts[0], "US Dollar", amounts[1], "Euro", form, str(label)])
    return table


def _table(header, line):
    lines = [header, *(line(index, moment(index), label) for index, label in enumerate(labels()))]
    return list(csv.reader(lines))


PRESETS = {
    "amlworld": amlworld,
    "saml-d": lambda: _table(
        "Time,Date,Sender_account,Receiver_account,Amount,Payment_currency,Received_currency,"
        "Sender_bank_location,Receiver_bank_location,Payment_type,Is_laundering,Laundering_type",
        lambda n, at, label: (
            f"{at:%H:%M:%S,%Y-%m-%d},{8700 + n},{2700 + n},{1459 + n}.15,UK pounds,Dirham,UK,UAE,"
            f"Cross-border,{label},{'Smurfing' if label else 'Normal_Fan_In'}"
        ),
    ),
    "paysim": lambda: _table(
        "step,type,amount,nameOrig,oldbalanceOrg,newbalanceOrig,nameDest,oldbalanceDest,newbalanceDest,"
        "isFraud,isFlaggedFraud",
        lambda n, at, label: f"{n + 1},TRANSFER,{9839 + n}.64,C{n},1.013809561E7,0.0,M{n},0.0,21.5,{label},0",
    ),
    "ulb": lambda: _table(
        ",".join(["Time", *(f"V{n}" for n in range(1, 29)), "Amount", "Class"]),
        lambda n, at, label: f"{n or '1e+05'},{'-1.35980713367381,' * 28}{n}.62,{label}",
    ),
    "sparkov": lambda: _table(
        ",trans_date_trans_time,cc_num,merchant,category,amt,first,last,gender,street,city,state,zip,lat,"
        "long,city_pop,job,dob,trans_num,unix_time,merch_lat,merch_long,is_fraud",
        lambda n, at, label: (
            f'{n},{at},{4992346398065154184 + n},"fraud_Ash, Elm and Oak",misc_net,{n}.97,Ann,Lee,F,'
            f'5 Mill Lane,Olton,NC,08654,36.0788,-81.1781,3495,"Nurse, adult",1988-03-09,0b{n:030x},'
            f"{1325376018 + n},36.011293,-82.048315,{label}"
        ),
    ),
    "tabformer": lambda: _table(
        "User,Card,Year,Month,Day,Time,Amount,Use Chip,Merchant Name,Merchant City,Merchant State,Zip,MCC,"
        "Errors?,Is Fraud?",
        lambda n, at, label: (
            f"{n},0,{at.year},{at.month},{at.day},{at:%H:%M},${n - 99}.00,Swipe Transaction,"
            f"-727612092139916043,ONLINE,,,5411,,{'Yes' if label else 'No'}"
        ),
    ),
    "elliptic": lambda: _table(
        "txId,class", lambda n, at, label: f"{230425980 + n},{1 if label else 2 if n % 4 else 'unknown'}"
    ),
}


def payments():
    """A table that no preset fits."""
    return _table(
        "ref,booked,payee,amount,is_fraud",
        lambda n, at, label: f"{n:05},{at},Café {n % 7},{n * 37}.25,{label}",
    )


def dump(table, delimiter=",", newline="\n", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=newline, **dialect).writerows(table)
    return text.getvalue().encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "zstd": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=1),
    "zip": lambda data: zipped({"a.csv": data}),
    "zip, stored": lambda data: zipped({"a.csv": data}, zipfile.ZIP_STORED),
    "zip, bzip2": lambda data: zipped({"a.csv": data}, zipfile.ZIP_BZIP2),
}


def rewritten(table, columns, change):
    """`table` with `change` applied to every cell of `columns` below the header."""
    rows = [[change(text) if at in columns else text for at, text in enumerate(row)] for row in table[1:]]
    return [table[0], *rows]


def with_cell(table, row_ids, column, text):
    """`table` with `text` in `column` of the rows with these ids."""
    return [
        [*row[:column], text, *row[column + 1 :]] if row_id in row_ids else row
        for row_id, row in enumerate(table)
    ]


def stream(content):
    """A source from bytes or a table."""
    return io.BytesIO(content if isinstance(content, bytes) else dump(content))


def outcome(source, **options):
    """What two forms of one file must agree on."""
    drawn = amlfast.sample(source, 42, 20, **options)
    return list(drawn), drawn.population
