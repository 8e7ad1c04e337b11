"""Long work: spread over threads, with its progress on stderr, which leaves stdout to results."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 8

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    yield from track(items, f"{description:<34}", total, console=console)


def worked_ahead(items: Iterator[Item], ahead: int = _AHEAD) -> Iterator[Item]:
    """The same items, of which the next few are made on another thread meanwhile. None of them is None."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(ahead))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Map on all cores. Threads will do, since compiled code releases the interpreter's lock."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        return list(with_progress(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
