"""Splitting a file in two passes. The first settles where each row will go, and the second writes it.

`placement` has one rule for each kind of split, built on `key_counts`, `assignment` and `groups`.
`writing` deals the rows out and rebalances them, into a `folder` that appears whole. `result`
is the manifest.
"""
