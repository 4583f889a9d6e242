"""A few rows of each class, from which to name the common values of a column that has too many to list.

They are the rows whose content has the smallest hashes, so they do not depend on where a row stands.
"""

ROWS = 512
LONGEST_RECORD = 16 << 10

# By hash: how many rows have that very content, what tells how to read the record, and the record.
type Examples[Tag] = dict[int, tuple[int, Tag, bytes]]


def merge[Tag](first: Examples[Tag], second: Examples[Tag]) -> Examples[Tag]:
    joined = second | first
    for key in first.keys() & second.keys():
        joined[key] = (first[key][0] + second[key][0], *first[key][1:])
    return {key: joined[key] for key in sorted(joined)[:ROWS]}
