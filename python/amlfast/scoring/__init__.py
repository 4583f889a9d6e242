"""Scores for a model or a judge, each with an interval that holds on small and lopsided samples.

Imports run one way. `inputs` reads what users give into arrays, `statistics` turns arrays into figures, and
`results` holds and words those. Each public function has a module on top, which joins the three.
"""
