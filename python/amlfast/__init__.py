"""Checked, reproducible, balanced samples of huge labelled CSV files, and honest scores from them."""

import lazy_loader

# __init__.pyi lists the exports. Each is imported on first use, so that sampling never waits for numpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
