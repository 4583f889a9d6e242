"""What the scoring functions return, and the documents that show it. No figure is estimated here."""
