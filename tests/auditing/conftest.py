from splitting.conftest import out, small_limits, source

__all__ = ["out", "small_limits", "source"]
