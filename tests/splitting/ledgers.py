"""Synthetic files to split, and what pandas finds in the parts."""

import random
from datetime import datetime, timedelta

import pandas as pd

from specimens import HEADER, dump

COLUMNS = ["t", "fb", "fa", "tb", "ta", "received", "rc", "paid", "pc", "format", "y"]
# One of each kind of split, for `ledger()`.
KINDS = {
    "time": {},
    "stratified": {"by": "stratified"},
    "sender": {"by": "group", "key": "sender"},
    "account": {"by": "group", "key": "account"},
    "space": {"by": "space", "key": ["amount_paid", "amount_received"], "cell": 50},
}


def ledger(rows=600, seed=0):
    """AMLworld's columns, out of time order and with ties. Accounts pay only within small circles.

    Every account number is used by three banks, and each bank is spelt with and without a zero.
    """
    rng, table = random.Random(seed), [list(HEADER)]
    for index in range(rows):
        bank, circle = rng.randrange(10, 13), rng.randrange(40)
        sides = [
            text
            for _ in "ab"
            for text in (f"{'0' * rng.randrange(2)}{bank}", f"8A{circle}X{rng.randrange(3)}")
        ]
        when = datetime(2022, 9, 1) + timedelta(hours=3 * rng.randrange(200))
        received, paid = f"{index}.50", f"{rng.uniform(1, 999):.2f}"
        form, label = rng.choice(["ACH", "Cheque", "Wire"]), str(int(rng.random() < 0.15))
        table.append([f"{when:%Y/%m/%d %H:%M}", *sides, received, "Euro", paid, "Euro", form, label])
    return table


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else dump(content))
    return path


def lines(path):
    """The rows of a file without line breaks in its cells."""
    with open(path, "rb") as file:
        return file.read().splitlines(keepends=True)[1:]


def contents(split):
    return [part.path.read_bytes() for part in split.parts.values()]


def frame(path):
    """A file with AMLworld's columns."""
    found = pd.read_csv(path, header=0, names=COLUMNS, dtype={"fa": str, "ta": str})
    return found.assign(t=pd.to_datetime(found["t"]))


def frames(split):
    return [frame(part) for part in split.parts.values()]


def senders(rows):
    return set(zip(rows["fb"], rows["fa"], strict=True))


def receivers(rows):
    return set(zip(rows["tb"], rows["ta"], strict=True))


def accounts(rows):
    return senders(rows) | receivers(rows)


def apart(sets):
    sets = list(sets)
    return sum(map(len, sets)) == len(set().union(*sets))


def schema(fields, **roles):
    """From each field's type by its name. The label is `y`."""
    declared = [{"name": name, "type": kind} for name, kind in {**fields, "y": "integer"}.items()]
    return {"fields": declared, "label": "y", **roles}


def two_sided(sender="string", receiver="string", kinds=("account", "account")):
    entities = {
        role: {"key": [name], "kind": kind}
        for role, name, kind in zip(("sender", "receiver"), "ab", kinds, strict=True)
    }
    return schema({"a": sender, "b": receiver}, entities=entities)
