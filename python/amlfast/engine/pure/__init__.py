"""The pure-Python twin of the Rust core: its specification, and the fallback.

Records are cut by `reading.records` and cells are checked by `reading.cells`, which the rest of
the package needs as well.
"""
