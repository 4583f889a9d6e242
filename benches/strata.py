"""`sample` by strata and behind a filter, and large samples."""

import shutil
from functools import partial

import polars as pl

import amlfast
import files
import peers
from sampling import LARGE, sample
from timing import command, peak_megabytes, race, table, warm


def polars_counts(case, stratum, passes):
    """Types every column and counts each stratum and class. It draws nothing, which is in its favour."""
    # Without a use, a column would not be parsed.
    gaps = pl.any_horizontal(pl.all().is_null()).alias("gaps")
    rows = peers.polars_scan(case).select(gaps, stratum.alias("stratum"), passes.alias("passes"), case.label)
    return (
        rows.group_by("stratum", "passes", case.label)
        .agg(pl.len(), pl.sum("gaps"))
        .collect(engine="streaming")
    )


def xan(case, groups, before=""):
    """It checks no cell. `before` is a command of its own that it reads from."""
    source = f"xan {before} '{case.path}' | xan sample 150" if before else f"xan sample 150 '{case.path}'"
    return command("sh", "-c", f"{source} -g '{groups}' --seed 42")


def memory(path, **options):
    call = f"amlfast.sample({str(path)!r}, 42, progress=False, **{options!r})"
    return peak_megabytes(f"import amlfast, warnings; warnings.simplefilter('ignore'); {call}")


def designs(case):
    """Each has amlfast's options, and the arguments for the same job in Polars and in xan."""
    amount, kind = (pl.col(list(case.types)[index]) for index in (7, 9))
    whole, label = pl.lit(True), "Is Laundering"
    band = "if(col(7) < 100, 0, if(col(7) < 10000, 1, 2)) as band"
    return [
        ({"by": "payment_format"}, (kind, whole), (f"Payment Format,{label}",)),
        (
            {"by": {"amount_paid": [100, 10_000]}},
            ((amount >= 100).cast(pl.UInt8) + (amount >= 10_000), whole),
            (f"band,{label}", f"map '{band}'"),
        ),
        ({"where": "amount_paid >= 10000"}, (whole, amount >= 10_000), (label, "filter 'col(7) >= 10000'")),
    ]


def design_row(case, options, for_polars, for_xan):
    jobs = {
        "ours": partial(sample, case.path, **options),
        "plain": partial(sample, case.path),
        "Polars": partial(polars_counts, case, *for_polars),
        **({"xan": xan(case, *for_xan)} if shutil.which("xan") else {}),
    }
    best = race(jobs)
    took, ((name, value),) = best["ours"], options.items()
    return [
        f"`{name}={value!r}`",
        f"{took:.2f}",
        f"{took / best['plain']:.2f}x",
        *(f"{best[peer] / took:.1f}x" if peer in best else "" for peer in ("Polars", "xan")),
        f"{memory(case.path, **options):.0f}",
    ]


def strata():
    case = files.amlworld(LARGE)
    warm(case.path)
    header = ["Design", "Seconds", "Time against a plain sample", "Polars", "xan", "Peak MB"]
    table("Strata and filters, 3 GB", header, (design_row(case, *design) for design in designs(case)))


def large_samples():
    """On 5 million rows. The rows' own bytes are those of all that the reservoirs hold."""
    path = files.amlworld(470_000_000).path
    warm(path)
    found = amlfast.check(path, progress=False).population

    def row(options):
        best = race({"ours": partial(sample, path, **options), "plain": partial(sample, path)}, 5)
        ((name, size),) = options.items()
        rows = size + min(found.positives, options.get("per_class", 150))
        own, peak = rows * path.stat().st_size / found.rows / 1e6, memory(path, **options)
        return f"`{name}={size}`", f"{best['ours'] / best['plain']:.1f}x", f"{own:.0f}", f"{peak:.0f}"

    header = ["Size", "Time against a plain sample", "The rows, MB", "Peak MB"]
    table("Large samples", header, map(row, [{"negatives": 200_000}, {"per_class": 1_000_000}]))


BENCHES = [strata, large_samples]
