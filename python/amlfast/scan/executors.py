"""Handing tasks to a `concurrent.futures.Executor` or to Dask, and taking their results in order."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any

from amlfast.errors import AmlfastError, OptionError
from amlfast.messages import Message
from amlfast.sources.shards import Shard
from amlfast.version import __version__
from amlfast.wording import install_hint, printable

# The most tasks that are given out and whose results are not yet taken.
_AHEAD = 512


@contextlib.contextmanager
def connected(executor: Any) -> Iterator[Executor]:
    """An executor as it is, a Dask client as one, or a client of the scheduler at an address."""
    with contextlib.ExitStack() as stack:
        if isinstance(executor, str):
            try:
                from distributed import Client
            except ImportError:
                raise AmlfastError(install_hint("A Dask scheduler", "distributed")) from None
            try:
                executor = stack.enter_context(Client(executor, set_as_default=False))  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                raise OptionError(f"No Dask scheduler answers at {printable(executor)}.") from error
        # A file may change between two calls, so Dask must not reuse an earlier result.
        yield executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor


def in_order[Task, Result](
    executor: Executor, work: Callable[[Task], Result], tasks: Iterable[Task]
) -> Generator[tuple[Task, Result]]:
    """Each task with its result. Closing this cancels those that were not taken."""
    waiting: deque[tuple[Task, Future[Result]]] = deque()
    try:
        for task in tasks:
            waiting.append((task, _submit(executor, work, task)))
            while waiting and (len(waiting) > _AHEAD or waiting[0][1].done()):
                yield _take_first(waiting)
        while waiting:
            yield _take_first(waiting)
    finally:
        for _, future in waiting:
            future.cancel()


def on_threads[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int, ahead: int = 1
) -> Generator[tuple[Task, Result]]:
    """As `in_order`, on threads that end with it. Each has `ahead` tasks or results in hand at most."""
    if threads == 1:
        yield from ((task, work(task)) for task in tasks)
        return
    waiting: deque[tuple[Task, Future[Result]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for task in tasks:
            waiting.append((task, pool.submit(work, task)))
            if len(waiting) > threads * ahead:
                yield waiting[0][0], waiting.popleft()[1].result()
        while waiting:
            yield waiting[0][0], waiting.popleft()[1].result()
    finally:
        pool.shutdown(cancel_futures=True)


def unreachable(shard: Shard) -> OptionError:
    return OptionError(
        Message("Workers cannot read {name}. With {executor}, pass paths or URLs.", name=shard.shown)
    )


def crc_joined(first: int, second: int, second_size: int) -> int:
    """The CRC-32 of two byte strings together: `first` times x^(8 * size), plus `second`."""

    def times(a: int, b: int) -> int:
        product = 0
        for bit in range(31, -1, -1):
            if a >> bit & 1:
                product ^= b
            b = b >> 1 ^ (0xEDB88320 if b & 1 else 0)
        return product

    power = 1 << 23
    while second_size:
        if second_size & 1:
            first = times(first, power)
        power, second_size = times(power, power), second_size >> 1
    return first ^ second


def _on_worker[Task, Result](version: str, work: Callable[[Task], Result], task: Task) -> Result:
    if version != __version__:
        raise AmlfastError(f"A worker has amlfast {__version__}, not {version}. Install one version on all.")
    return work(task)


def _submit[Task, Result](executor: Executor, work: Callable[[Task], Result], task: Task) -> Future[Result]:
    try:
        # As one callable, so that Dask does not search the arguments for tasks of its own.
        return executor.submit(functools.partial(_on_worker, __version__, work, task))
    except Exception as error:
        raise AmlfastError(
            f"The executor takes no work, so it may be closed: {printable(str(error))}"
        ) from error


def _take_first[Task, Result](waiting: deque[tuple[Task, Future[Result]]]) -> tuple[Task, Result]:
    try:
        result = waiting[0][1].result()
    except AmlfastError, MemoryError:
        raise
    except CancelledError as error:
        raise AmlfastError("The executor was closed, or cancelled the work, before it was done.") from error
    except Exception as error:
        raise AmlfastError(
            f"A worker failed with {type(error).__name__}. Each needs amlfast, and a way to the source."
        ) from error
    return waiting.popleft()[0], result
