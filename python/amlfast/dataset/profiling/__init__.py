"""`profile`: one pass that summarises every column, and what the summaries say.

`fold` turns each batch into `buckets`, `tallies`, `moments` and `witnesses`. Each of those depends
only on the rows that it has seen, not on how they were cut into batches or in what grouping the
batches were merged. `figures`, `rules`, `periods` and `findings` read the merged summary, and `pages`
writes the report.
"""
