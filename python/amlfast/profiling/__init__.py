"""`profile`: one pass that summarises every column, and what the summaries say.

`reducer` has the engine's `Census` summarise each batch. `columns`, `search`, `periods` and `findings`
read the merged summary, and `pages` writes the report.
"""
