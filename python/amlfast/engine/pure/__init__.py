"""The pure-Python twin of the Rust core: its specification, and the fallback."""
