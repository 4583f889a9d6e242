"""Drawing a sample, and saving, loading and verifying it."""
