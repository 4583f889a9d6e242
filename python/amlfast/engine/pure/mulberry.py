"""mulberry32, bit for bit as in JavaScript."""

from collections.abc import Iterator

_MASK = 0xFFFF_FFFF


def draws(seed: int) -> Iterator[int]:
    """The generator's endless 32-bit outputs."""
    state = seed & _MASK
    while True:
        state = (state + 0x6D2B79F5) & _MASK
        t = (state ^ state >> 15) * (state | 1) & _MASK
        t ^= (t + (t ^ t >> 7) * (t | 61)) & _MASK
        yield t ^ t >> 14
