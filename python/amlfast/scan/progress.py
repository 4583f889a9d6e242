"""A progress bar that appears only once work has proved long."""

import sys
import time
from typing import Any, Self

from amlfast import engine

_DELAY_SECONDS = 0.5
# Past this, the pure-Python engine is slow enough to mention.
_LARGE_BYTES = 50 << 20


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    def __init__(self, title: str, total: int | None, wanted: bool | None, unit: str = "B") -> None:
        """`wanted` shows the bar at once, or never; None leaves it to where the output goes."""
        self._title, self._total, self._unit = title, total, unit
        self._shown = _is_watched() if wanted is None else wanted
        self._from = time.monotonic() + (0 if wanted else _DELAY_SECONDS)
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, done: int, note: str = "") -> None:
        """`note` stands after the rate."""
        if self._unit == "B" and max(self._total or 0, done) > _LARGE_BYTES:
            engine.warn_if_slow()
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(done - self._bar.n)
        elif self._shown and time.monotonic() >= self._from:
            from tqdm import tqdm

            # tqdm's monitor thread would outlive the call.
            bar = type("Bar", (tqdm,), {"monitor_interval": 0})
            self._bar = bar(
                desc=self._title,
                total=self._total,
                initial=done,
                unit=self._unit,
                unit_scale=self._unit == "B",
                leave=False,
                postfix=note,
            )
