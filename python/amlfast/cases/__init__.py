"""What surrounds a sampled row: account histories, typologies, and the text that a judge sees."""
