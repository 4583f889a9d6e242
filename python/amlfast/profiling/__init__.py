"""`profile`: one pass that summarises every column, and what the summaries say.

`fold` has a `census` turn each batch into `buckets`, `tallies`, `witnesses` and `moments`. The first
three depend only on the rows, not on how they were cut into batches or in what grouping the batches
were merged; that can move the last bits of `moments`. `columns`, `search`, `periods` and `findings`
read the merged summary, and `pages` writes the report.
"""
