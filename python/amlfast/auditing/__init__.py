"""Looking for leaks between training and test rows.

`sides` opens files and samples alike, `overlap` finds the keys that both have, `audit` runs the
passes, and `result` says what the counts mean.
"""
