"""mulberry32, bit for bit as in JavaScript."""

from collections.abc import Callable, Iterator

from amlfast.arguments import whole_number

_MASK = 0xFFFF_FFFF


def draws(seed: int) -> Iterator[int]:
    """The generator's endless 32-bit outputs."""
    state = seed & _MASK
    while True:
        state = (state + 0x6D2B79F5) & _MASK
        t = (state ^ state >> 15) * (state | 1) & _MASK
        t ^= (t + (t ^ t >> 7) * (t | 61)) & _MASK
        yield t ^ t >> 14


def mulberry32(seed: int) -> Callable[[], float]:
    """A function whose calls give floats in [0, 1), equal to those of JavaScript's mulberry32."""
    stream = draws(whole_number("seed", seed))
    return lambda: next(stream) / 2**32
