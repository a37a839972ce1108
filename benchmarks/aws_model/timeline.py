"""Virtual time. Blocking code runs unchanged, each strand in a greenlet, one event at a time."""

import heapq
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from unittest.mock import patch

from greenlet import getcurrent, greenlet

FULL_CORE_MB = 1_769


@dataclass
class Machine:
    """Lambda gives a function CPU in proportion to its memory, and its threads share that."""

    megabytes: int = FULL_CORE_MB
    busy_until: float = 0


class Timeline(ExitStack):
    def __init__(self, now: float) -> None:
        super().__init__()
        self.now = now
        """In milliseconds."""
        self._events: list = []
        self._serials = count()
        self._main = getcurrent()

    def __enter__(self):
        stand_ins = {
            "time.sleep": lambda seconds: self.sleep(seconds * 1000),
            "time.monotonic": lambda: self.now / 1000,
            "time.time_ns": lambda: int(self.now * 1000) * 1000,
            "time.clock_gettime_ns": lambda _: int(self.now * 1000) * 1000,
            "threading.Timer": lambda seconds, call: Alarm(self, seconds * 1000, call),
            "antline.backends.aws.service.ThreadPoolExecutor": lambda size, *_: Threads(self, size),
            "antline.chat.sender.ThreadPoolExecutor": lambda size, *_: Threads(self, size),
        }
        for name, stand_in in stand_ins.items():
            self.enter_context(patch(name, stand_in))
        return self

    def after(self, delay: float, call) -> None:
        heapq.heappush(self._events, (self.now + delay, next(self._serials), call))

    def spawn(self, call, machine: Machine | None = None) -> None:
        strand = greenlet(call, self._main)
        strand.machine = machine or getattr(getcurrent(), "machine", Machine())
        self.after(0, strand.switch)

    def sleep(self, delay: float) -> None:
        self.after(delay, getcurrent().switch)
        self._main.switch()

    def compute(self, milliseconds: float) -> None:
        machine = getcurrent().machine
        slowness = max(1, FULL_CORE_MB / machine.megabytes)
        machine.busy_until = max(self.now, machine.busy_until) + milliseconds * slowness
        self.sleep(machine.busy_until - self.now)

    def run(self, duration: float, done=lambda: False) -> None:
        end = self.now + duration
        while self._events and self._events[0][0] <= end:
            self.now, _, call = heapq.heappop(self._events)
            call()
            if done():
                return
        self.now = end


class Bell:
    """One strand waits on it, until it is rung or time is up."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._waiter = None

    def wait(self, milliseconds: float | None = None) -> None:
        waiter = self._waiter = [getcurrent()]
        if milliseconds is not None:
            self._timeline.after(milliseconds, lambda: waiter and waiter.pop().switch())
        getcurrent().parent.switch()

    def ring(self) -> None:
        if waiter := self._waiter:
            self._timeline.after(0, lambda: waiter and waiter.pop().switch())


class Alarm:
    """In place of `threading.Timer`."""

    def __init__(self, timeline: Timeline, delay: float, call) -> None:
        self._timeline, self._delay, self._call = timeline, delay, call

    def start(self) -> None:
        self._timeline.after(self._delay, lambda: self._call and self._call())

    def cancel(self) -> None:
        self._call = None


class Threads:
    """In place of `ThreadPoolExecutor`."""

    def __init__(self, timeline: Timeline, size: int) -> None:
        self._timeline, self._size = timeline, size
        self._bell = Bell(timeline)
        self._running = 0

    def __enter__(self):
        return self

    def __exit__(self, *_) -> None:
        self._wait_for(0)

    def submit(self, call, *arguments) -> Future:
        future = Future()

        def work() -> None:
            try:
                future.set_result(call(*arguments))
            except Exception as error:
                future.set_exception(error)
            self._running -= 1
            self._bell.ring()

        self._wait_for(self._size - 1)
        self._running += 1
        self._timeline.spawn(work)
        return future

    def map(self, call, work) -> list:
        futures = [self.submit(call, each) for each in work]
        self._wait_for(0)
        return [future.result() for future in futures]

    def _wait_for(self, running: int) -> None:
        while self._running > running:
            self._bell.wait()
