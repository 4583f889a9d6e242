"""Figures, intervals and tests. Nothing here reads a file or words a report."""
