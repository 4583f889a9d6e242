"""Looking for leaks between training and test rows.

`sides` opens files and samples alike, `passes` reads their keys, `overlap` finds the keys that both
have, `copies` decides which rows are duplicates, and `findings` says what the counts mean.
"""
