"""One pass over a source: `Dataset.open` settles its layout, and `Dataset.run` runs a `Reducer` on it."""
