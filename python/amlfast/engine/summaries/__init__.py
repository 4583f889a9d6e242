"""The mergeable summaries of a column that a `Census` hands out, on either backend.

`buckets`, `frequencies` and `examples` depend only on the rows, and not on how they were cut into
batches or in what grouping the batches were merged. That can move the last bits of `moments`.
"""
