"""A batch as its worker sees it: what has been heard from the process, and not yet reported."""

from collections.abc import Callable
from typing import Protocol

from antline.runner import files
from antline.runner.attempts import monotonic
from antline.runner.protocol import (
    NULL,
    Batch,
    Begun,
    Call,
    Ending,
    News,
    Outcome,
    Pulse,
    Report,
)

PIPELINE = 300
"""So many outcomes are worth recording while the process goes on with its batch."""


class Run:
    def __init__(self, batch: Batch, now: int) -> None:
        """`now` is on the monotonic clock, as is `reported`; other times are the batch's."""
        self.batch = batch
        self.report = self._blank()
        self.begun: int | None = None
        self.since = now + batch.epoch
        """When the current call started, or the handler began to load."""
        self.reported = now
        self.over = False
        self.urgent = False
        """The report should not wait for the next heartbeat."""
        self._position = 0
        self._limit = len(batch.calls)

    @property
    def current(self) -> Call | None:
        return self.batch.calls[self._position] if self._position < self._limit else None

    @property
    def age(self) -> int:
        """Of the current call."""
        return monotonic() + self.batch.epoch - self.since

    @property
    def closed(self) -> bool:
        """No call after the current one is left."""
        return self._limit <= self._position + 1

    def hear(self, news: News) -> None:
        if type(news) is Outcome:
            if self.batch.files is not None:
                files.deliver(self.batch, news)
            self.report.outcomes.append(news)
            self.urgent |= len(self.report.outcomes) >= PIPELINE
            self._position += 1
            self.since = news.finished
        elif type(news) is Begun:
            self.begun = self.since = news.at
        elif type(news) is Pulse:
            self._merge(news)
        else:
            self.end()

    def close(self) -> None:
        """Hand back the calls after the current one, for other processes to make.

        This is safe once the turn is over and the socket has been read dry: the process sends an
        outcome, then reads the clock, and only then starts another call.
        """
        self._keep(self._position + 1)

    def abort(self, ending: Ending, error: str | None, output: str, now: int) -> None:
        """End the current call, whose process is gone."""
        if call := self.current:
            self.hear(Outcome(call.id, ending, self.since, now, output=output, error=error))
        self.end()

    def end(self) -> None:
        self._keep(self._position)
        self.over = True

    def acknowledge(self, now: int) -> None:
        """The report is stored."""
        self.report = self._blank()
        self.reported = now
        self.urgent = False

    def _keep(self, count: int) -> None:
        self.report.returned += [call.id for call in self.batch.calls[count : self._limit]]
        self._limit = min(count, self._limit)
        self.urgent = True

    def _merge(self, pulse: Pulse) -> None:
        pulses = self.report.pulses
        self.urgent |= pulse.is_awaited or pulse.checkpoint != NULL
        if pulses and pulses[-1].id == pulse.id:
            earlier = pulses.pop()
            pulse.progress = pulse.progress or earlier.progress
            pulse.busy_until = pulse.busy_until or earlier.busy_until
            pulse.output = pulse.output or earlier.output
            pulse.checkpoint = earlier.checkpoint if pulse.checkpoint == NULL else pulse.checkpoint
            if earlier.messages:
                pulse.messages = earlier.messages + (pulse.messages or [])
        pulses.append(pulse)

    def _blank(self) -> Report:
        return Report(self.batch.app, self.batch.job, self.batch.fence)


class Pool(Protocol):
    """Where a worker's batches run."""

    size: int

    def start(self, run: Run) -> None: ...

    def wait(self, milliseconds: int) -> None:
        """Hear news and enforce timeouts, until a run is urgent, `ring` is called or time is up."""

    def ring(self) -> None:
        """End a `wait`, from any thread or a signal handler."""

    def peek(self, run: Run) -> None:
        """Add the current call's output so far to the run's report."""

    def proceed(self, run: Run) -> None:
        """Let a call go on that waits for its checkpoint to be stored."""

    def kill(self, run: Run, ending: Ending, error: str | None = None) -> None:
        """Stop the current call. The run is over once all its processes are gone."""

    def close(self) -> None: ...


Observer = Callable[[Report], None]
"""Told of each report once it is stored."""
