"""Progress bars and messages on stderr, which leaves stdout to results."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    yield from track(items, f"{description:<34}", total, console=console)


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Map on all cores. Threads will do, since compiled code releases the interpreter's lock."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        return list(with_progress(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
