"""Scores for a model or a judge, each with an interval that holds on small and lopsided samples.

Input is read by `tables`, `answers`, `truth` and `predictions` into arrays. `bootstrap`, `rates`, `ranking`
and `significance` hold the statistics and see only arrays. `scorecard` and `groups` put their figures
together. Each public function has a module of its own, and `display`, `record` and `advice` word the results.
"""
