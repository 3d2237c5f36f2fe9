"""Run things side by side, and report every failure at once."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from kubehop.errors import KubehopError, PausedError, UnreachableError

T = TypeVar("T")

WIDTH = 64
_SHOWN = 20


async def concurrently(jobs: Iterable[Awaitable[T]], width: int = WIDTH) -> list[T]:
    """The results in order. All jobs end before their failures are raised as one."""
    slots = asyncio.Semaphore(width)

    async def limited(job: Awaitable[T]) -> T:
        async with slots:
            return await job

    jobs = list(jobs)
    try:
        results = await asyncio.gather(*map(limited, jobs), return_exceptions=True)
    finally:  # After a cancellation, Python would print a warning for the jobs that never began.
        for job in filter(asyncio.iscoroutine, jobs):
            job.close()
    failures = [result for result in results if isinstance(result, BaseException)]
    for failure in failures:
        if not isinstance(failure, KubehopError):
            raise failure
    if failures:
        raise merged([failure for failure in failures if isinstance(failure, KubehopError)])
    return [result for result in results if not isinstance(result, BaseException)]


def merged(failures: list[KubehopError]) -> KubehopError:
    """The gravest of them, with all their messages."""
    messages = list(dict.fromkeys(map(str, failures)))
    more = [f"And {len(messages) - _SHOWN} more."] if len(messages) > _SHOWN else []
    gravest = max(failures, key=_gravity)
    gravest.args = ("\n".join([*messages[:_SHOWN], *more]),)
    return gravest


def _gravity(error: KubehopError) -> tuple[bool, int, bool]:
    """A pause must not hide a failure, nor a known outcome an unknown one."""
    return not isinstance(error, PausedError), error.exit_code, isinstance(error, UnreachableError)
