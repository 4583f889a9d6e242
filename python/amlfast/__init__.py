"""Checked, reproducible, balanced samples of huge labelled CSV files, and honest scores from them."""

import inspect

import lazy_loader

from amlfast.failures import guarded
from amlfast.parameters import explain_options

# __init__.pyi lists the exports. Each is imported on first use, so that sampling never waits for numpy.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    value = _load(name)
    if inspect.isfunction(value):
        explain_options(value)
        value = guarded(value)
    globals()[name] = value
    return value
