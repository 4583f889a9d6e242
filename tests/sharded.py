"""All that a user can see of a result, in a form that can be compared."""

import warnings

import amlfast


def drawn(source, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", amlfast.AmlfastWarning)
        try:
            found = amlfast.sample(source, 7, *(arguments or [20]), **options)
        except (amlfast.SourceError, amlfast.DataError) as error:
            return str(error)
    files = [(each["name"], each["bytes"], each["crc32"]) for each in found.manifest["sources"]]
    return {"rows": list(found), "population": found.population, "rejects": found.rejects, "files": files}


def cut_into(data, count):
    """`count` shards of the file `data`, each with its header."""
    header, *lines = data.splitlines(keepends=True)
    return [
        header + b"".join(lines[len(lines) * n // count : len(lines) * (n + 1) // count])
        for n in range(count)
    ]
