"""Parquet files and data frames, as Arrow columns for the one scan. Importing a module here needs pyarrow.

Columns only ever accept. A cell that its type does not plainly vouch for is spelt as text and left to
the engine, so there is one grammar, and a row is rejected just as it would be in a CSV file.
"""
