"""`profile`: one pass that summarises every column, and what the summaries say.

`reducer` has the engine's `Census` summarise each batch. `columns`, `search`, `periods` and `findings`
read the merged summary, `pages` writes the report, and `masking` keeps people out of a saved one.
"""
