"""From what a user names to bytes: files, folders, archives, streams and URLs."""
