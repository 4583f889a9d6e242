"""One description of a report, shown as terminal text, Markdown, a notebook view or an HTML page.

A result builds a `document.Document` of plain text, tables and plot data, and inherits `report.Report`.
Nothing in a document is markup: each renderer escapes every string, so a result never escapes anything.
This package knows nothing of what the figures mean, and loads Jinja only to write HTML.
masking.py says how a result keeps people out of a report that is saved.
"""
