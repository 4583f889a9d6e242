"""From the head of a source to a `Layout`: header and dialect, schemas, presets and column roles."""
