"""Looking at a whole file before sampling or training: profile, split and audit."""
