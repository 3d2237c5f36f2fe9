"""Virtual time: when every task waits, the clock jumps to the next timer."""

import asyncio
import selectors
import time
from datetime import UTC, datetime

A_DAY = 24 * 3600


class Clock:
    def __init__(self):
        self.began = time.time()
        self.elapsed = 0.0

    @property
    def seconds(self):
        return int(self.began + self.elapsed)

    @property
    def now(self):
        return datetime.fromtimestamp(self.began + self.elapsed, UTC)

    def run(self, coroutine):
        """Do what `asyncio.run` does, on this clock."""
        with asyncio.Runner(loop_factory=lambda: VirtualLoop(self)) as runner:
            return runner.run(coroutine)


class JumpingSelector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self.clock = clock

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for another, and none for a timer"
        assert self.clock.elapsed < A_DAY, "the run never ends"
        self.clock.elapsed += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """A loop with no input or output, so that every run takes the same turns. It runs no hooks."""

    def __init__(self, clock):
        super().__init__(JumpingSelector(clock))
        self.clock = clock

    def time(self):
        return self.clock.elapsed

    def run_in_executor(self, executor, function, *args):
        future = self.create_future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future
