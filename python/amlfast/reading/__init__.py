"""From a source to a `Layout`: files and archives, header and dialect, schemas and presets."""
