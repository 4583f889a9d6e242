"""Synthetic tables with every kind of column."""

import numpy as np
import pandas as pd

SCHEMA = {
    "fields": [
        {"name": "at", "type": "datetime"},
        {"name": "due", "type": "date"},
        {"name": "amount", "type": "number"},
        {"name": "signed", "type": "number"},
        {"name": "items", "type": "integer"},
        {"name": "online", "type": "boolean"},
        {"name": "shop", "type": "string"},
        {"name": "label", "type": "string"},
    ],
    "label": {"field": "label", "unlabelled": ["?"]},
    "time": ["at"],
}


def mixed(rows, seed=0):
    """The columns that `SCHEMA` leaves out are `epoch`, `city`, `late` and `empty`."""
    random = np.random.default_rng(seed)
    label = random.choice(["0", "1", "?"], rows, p=[0.8, 0.15, 0.05])
    amount = random.lognormal(6 + (label == "1"), 2).round(2)
    frame = pd.DataFrame(
        {
            "at": pd.Timestamp("2024-02-27") + pd.to_timedelta(random.integers(0, 9 * 86_400, rows), "s"),
            "due": (pd.Timestamp("1969-12-01") + pd.to_timedelta(random.integers(0, 90, rows), "D")).date,
            "amount": amount,
            "signed": (np.log(amount) - 6 + random.normal(0, 1, rows)).round(5),
            "items": pd.array(random.poisson(3, rows), "Int64"),
            "online": random.choice(["true", "1", "false"], rows),
            "shop": [f"shop {each}" for each in random.zipf(1.2, rows)],
            "epoch": 1_700_000_000 + random.integers(0, 50_000, rows) / 4,
            "city": random.choice(["Zürich", "Oslo", 'a "b", c', "東京"], rows),
            "late": np.where(
                np.arange(rows) > rows * 0.7, amount.round() + random.integers(0, 900, rows), np.nan
            ),
            "empty": np.nan,
            "label": label,
        }
    )
    for name in ("due", "signed", "items", "shop", "city"):
        frame[name] = frame[name].mask(random.random(rows) < 0.1)
    return frame


def labelled(rows, rate=0.1, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"label": (random.random(rows) < rate).astype(int)}), random
