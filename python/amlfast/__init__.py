"""amlfast."""
