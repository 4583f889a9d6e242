"""Hypothesis strategies for plans, and for files that mostly follow them."""

from hypothesis import strategies as st

from amlfast.engine.plan import Column, Plan

CELLS = {
    "text": [
        "US Dollar",
        "é",
        '5" pipe',
        "a,b;c",
        "x\n1,0\n",
        'say "hi"\r\n',
        "NA",
        "",
        "\t",
        "abcdefghij",
        "C:\\",
        "\\N",
    ],
    "digits": ["010", "7", "10.0", "10,00", "10.5", "1" * 70, "\u0661"],
    "integer": [
        "12",
        "2",
        "30",
        "2024",
        "-3",
        "4.0",
        "4,00",
        "1e+05",
        "1.25E1",
        "1,234",
        "1.234",
        "$5",
        "+7",
        "(7)",
        "7-",
        "1.000",
        str(2**53),
        str(2**53 + 1),
        "9" * 320,
    ],
    "number": [
        *(
            "3697.34",
            "0",
            "-0.0",
            "-1.5",
            "1e5",
            "1.2E-07",
            "12,5",
            "7.",
            ".5",
            "1e308",
            "1e309",
            "nan",
            "inf",
        ),
        *("$-99.00", "-$99", "12 €", "1,234.5", "1.234,5", "1\u00a0234", "0,123", "1_0", "0" * 401),
        *(
            "(12.50)",
            "($1,298.71)",
            "$ (5)",
            "12.5-",
            "1,5 €-",
            "(-5)",
            "$-",
            "$   5",
            "- €",
            "(5)e3",
            "1.234",
            "1,234",
            "NA",
            "\\N",
        ),
    ],
    "date": [
        "2023-01-31",
        "2023-02-29",
        "2024-02-29",
        "2022-9-1",
        "13.09.2022",
        "1900/02/29",
        "0000-01-01",
        "20220901",
        "01-SEP-22",
        "29feb2024",
        "31 Dec 49",
        "Thursday, September 1, 2022",
    ],
    "time": ["11:38:54", "23:59", "24:00", "1:05 PM", "12:00am", "0:30 AM", "1:02:03,123456789"],
    "datetime": [
        *("2022/09/01 00:20", "2022/09/30 19:59", "2022/09/31 00:00", "9/13/2022 1:05 PM"),
        *("2024-02-29T23:59:59.123456+02:00", "2022-09-13 00:00:00Z", "9999-12-31 23:59 -0100"),
        *("0001-01-01 00:00+01", "2022-09-12 23:59 utc", "2022-09-12 23:59 GMT"),
        *("1662019200", "1662019200.5", "1662019200000", "20220901T08:00", "30SEP2022:08:00:00"),
        *("01-SEP-22 08.00.00.000000 AM +02:00", "9/1/22 8:00", "Sep 1 69 08:05PM+0100"),
        *("Sep  1 69  8:05PM +0100", "2022-09-01", "20220931", "01-SEP-22"),
    ],
    "boolean": ["TRUE", "0", "0.0", "maybe"],
    "label": ["0", "0", "0", "0", "1", "1", "1.0", "False", "unknown", "2", ""],
}
JUNK = [
    *(bytes([byte]) for byte in b'0139.,;e-+ "\n\r:x$()\\\0\t\xff'),
    b"",
    b'""',
    b"\r\n",
    b"\na,b\n",
    b"\n,,\n",
    b"\n(60 rows affected)\n",
    b"\n1 row selected.",
    b"\nTRAILER,060\n",
    b"\nCompletion time: 2022\n",
]
TIMES = [(), ("datetime",), ("number",), ("date", "time"), ("integer", "integer", "integer", "time")]


@st.composite
def columns(draw):
    kind = draw(st.sampled_from([kind for kind in CELLS if kind != "label"]))
    extras = {
        "text": [{}, {}, {"max_length": 9}, {"min_length": 2}, {"choices": ("é", "US Dollar")}],
        "integer": [
            {},
            {"minimum": 0.0},
            {"symbols": True},
            {"choices": ("12", "2", str(2**53 + 1))},
            {"maximum": 2**53},
        ],
        "number": [{}, {"minimum": 0.0}, {"symbols": True}, {"minimum": -1.0, "maximum": 500.0}],
        "digits": [{}, {"zero_fraction": True}],
        "date": [{}, {}, {"pattern": "%A, %B %d, %Y"}, {"pattern": "%Y%m%d"}, {"pattern": "%d-%b-%y"}],
        "datetime": [
            {},
            {"bare_dates": True},
            {"pattern": "%m/%d/%y %H:%M"},
            {"pattern": "%b %d %y %I:%M%p%z"},
            {"pattern": "%s"},
        ],
        "boolean": [{"choices": ("true", "0"), "true": ("true",)}],
    }
    missing = draw(st.sampled_from([None, None, ("NA", "\\N"), ()]))
    return Column(kind, draw(st.booleans()), missing=missing, **draw(st.sampled_from(extras.get(kind, [{}]))))


@st.composite
def plans(draw):
    kinds = draw(st.sampled_from(TIMES))
    labelled = draw(st.sampled_from([True, True, True, False]))
    unordered = [
        *(Column(kind, True) for kind in kinds),
        Column("label", True) if labelled else Column(),
        *draw(st.lists(columns(), max_size=4)),
    ]
    order = draw(st.permutations(range(len(unordered))))
    bounds = (
        [None, 2.0, 1000.0] if kinds == ("number",) else [None, 1_663_027_200 * 10**6] if kinds else [None]
    )
    return Plan(
        delimiter=draw(st.sampled_from(",,;\t|")),
        columns=tuple(unordered[index] for index in order),
        trailing=draw(st.sampled_from([0, 0, 1])),
        label=order.index(len(kinds)) if labelled else None,
        verdict=draw(st.integers(0, 3)),
        escape=draw(st.sampled_from(["", "", "\\"])),
        unsettled_marks=draw(st.sampled_from(["", "", ",", ".,"])),
        labels=(("0", "false"), ("1", "true"), draw(st.sampled_from([("unknown",), ("unknown", "")]))),
        missing=draw(st.sampled_from([(), (), ("NA",), ("7", "2022-9-1")])),
        decimal=draw(st.sampled_from("..,")),
        thousands=draw(st.booleans()),
        dayfirst=draw(st.sampled_from([None, True, False])),
        time=tuple(order.index(index) for index in range(len(kinds))),
        since=draw(st.sampled_from(bounds)),
        until=draw(st.sampled_from(bounds)),
        header="a,b",
        max_record=draw(st.sampled_from([1 << 20, 1 << 20, 1 << 20, 90])),
    )


def write_rows(plan, random, count, wild):
    """`count` records. Only a `wild` share of cells is other than the first two forms of its kind."""
    quote_all, space = random.random() < 0.2, random.choice(["", "", " "])

    def field(column):
        forms = CELLS[column.kind]
        text = random.choice(
            forms if random.random() < wild or column.kind in ("label", "text") else forms[:2]
        )
        if plan.escape:
            specials = '\\"\n' if quote_all else f'\\"\n{plan.delimiter}'
            text = "".join(f"\\{char}" if char in specials else char for char in text)
            text = f'"{text}"' if quote_all or "\r" in text else text
        elif quote_all or text.startswith('"') or set(text) & {plan.delimiter, "\n", "\r"}:
            text = '"' + text.replace('"', '""') + '"'
        return space + text

    endings = random.choice([["\n"], ["\r\n"], ["\n", "\r\n", "\r", "\n\n"]])
    lines = (plan.delimiter.join([*map(field, plan.columns), *[""] * plan.trailing]) for _ in range(count))
    return "".join(line + random.choice(endings) for line in lines).encode()


@st.composite
def files(draw, most_rows=40):
    """A plan and the bytes of its rows, a few of them overwritten with junk."""
    plan, random = draw(plans()), draw(st.randoms(use_true_random=True))
    data = bytearray(write_rows(plan, random, draw(st.integers(0, most_rows)), random.choice([0.05, 0.5])))
    for _ in range(draw(st.integers(0, 4))):
        at = random.randint(0, len(data))
        data[at : at + random.randint(0, 1)] = random.choice(JUNK)
    return plan, bytes(data.rstrip(b"\r\n") if random.random() < 0.2 else data)
