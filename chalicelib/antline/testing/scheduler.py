"""The real engine and a project's job files, on a clock that the test moves."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec import json

from antline.backends import connect
from antline.backends.ports import SystemClock
from antline.chat.capture import CapturingSender
from antline.engine.dispatcher import Dispatcher
from antline.engine.records import BY_HAND
from antline.engine.worker import Worker
from antline.errors import Invalid
from antline.ledger import Ledger, lines
from antline.operations import backfills, messaging, proof, repairs, reports, sync
from antline.operations.scope import Scope
from antline.runner.context import Delay, as_duration
from antline.runner.pool import ProcessPool
from antline.runner.protocol import Report
from antline.spec.catalog import Catalog, load_catalog
from antline.testing.clock import FakeClock
from antline.testing.inline import InlinePool
from antline.timing.instants import local, parse_time


class Record(dict[str, Any]):
    """What the command prints with `--json`. Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Sent(NamedTuple):
    channel: str
    text: str


class Emitted(NamedTuple):
    topic: str
    message: Any
    key: str | None
    job: str


class Scheduler:
    def __init__(
        self,
        jobs: Path | str,
        store: str = ":memory:",
        *,
        isolated: bool = False,
        agents: Sequence[str] = (),
    ) -> None:
        """With `isolated`, handlers run in real processes, which can time out and crash.

        `agents` are the labels whose jobs `advance` runs here, as their agents would.
        """
        self.sent: list[Sent] = []
        """What was posted to chat."""
        self.emitted: list[Emitted] = []
        """What handlers emitted."""
        self.folder = Path(jobs)
        self.clock = FakeClock(SystemClock().now() // 1000 * 1000)
        self._store = store
        self._isolated = isolated
        self._labels = [
            label.lower() for label in ([agents] if isinstance(agents, str) else agents)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "scope" in vars(self):
            self.scope.ledger.close()
        if "_pool" in vars(self):
            self._pool.close()

    @property
    def now(self) -> datetime:
        return local(self.clock.now(), self._catalog.settings.zone)

    def set_time(self, time: str | datetime) -> None:
        """Move the clock and run nothing: before the jobs are loaded, or to make downtime.

        Without an offset, a time is in the zone of the settings' `defaults`.
        """
        moment = parse_time(str(time), self._catalog.settings.zone)
        if "scope" in vars(self) and moment < self.clock.now():
            raise Invalid(f"It is already {self.now}. Call set_time before anything else.")
        self.clock.set(moment)

    def advance(self, duration: Delay = "0s") -> None:
        """Run all that falls due, in order, up to and including the end of a duration."""
        table = self.scope.ledger.backend.table
        end = as_duration(duration).add(self.clock.now(), self._catalog.settings.zone)
        watched = [*lines.ALL, *lines.of_labels(self.scope.app, self._labels)]
        while True:
            for worker in self._workers:
                self._work(worker)
            due = [time for line in watched for time, _ in table.due(line, end, 1)]
            if not due:
                break
            self.clock.set(max(self.clock.now(), min(due)))
        self.clock.set(end)

    def run(self, job: str, time: str | datetime | None = None, input: object = None) -> Record:
        """Run one task of a job, and no other work."""
        id = repairs.run(self.scope, job, input, None if time is None else str(time))
        labels = [*filter(None, [self.scope.look(job).job.agent])]
        source = Dispatcher.for_lane(self.scope.ledger, BY_HAND, self.scope.app, [job], labels)
        self._work(Worker(source, self._pool, self._observe))
        return Record(reports.task(self.scope, job, id))

    def emit(
        self, topic: str, message: object, delay: str | None = None, key: str | None = None
    ) -> None:
        """Send a message. It is handled by the next `advance`."""
        messaging.emit(self.scope, topic, [message], delay, key)

    def backfill(self, job: str, start: str, end: str, **options: Any) -> Record:
        """Start a backfill. It is run by the next `advance`."""
        return Record(backfills.start(self.scope, job, start, end, **options))

    def tasks(self, job: str, status: str | None = None) -> list[Record]:
        """Newest first."""
        return [Record(task) for task in reports.tasks(self.scope, job, status=status)]

    def job(self, name: str) -> Record:
        return Record(reports.job(self.scope, name))

    def verify(self, job: str, start: str | None = None, end: str | None = None) -> Record:
        return Record(proof.verify(self.scope, job, start, end))

    def why(self, job: str, time: str | datetime) -> Record:
        return Record(proof.why(self.scope, job, str(time)))

    def reload(self) -> None:
        """Read the job files again. From now on a broken one only stops its job, as in `up`."""
        scope = self.scope
        self._catalog = load_catalog(self.folder)
        self._pool.reload()
        sync.sync(scope, self._catalog)

    @cached_property
    def scope(self) -> Scope:
        """The ledger, with the jobs loaded at the time that the clock shows on first use."""
        if problems := self._catalog.problems:
            raise Invalid("\n".join(map(str, problems)))
        scope = Scope(Ledger(connect(self._store), self.clock), "default", "test")
        sync.sync(scope, self._catalog)
        return scope

    @cached_property
    def _catalog(self) -> Catalog:
        return load_catalog(self.folder)

    @cached_property
    def _pool(self) -> InlinePool | ProcessPool:
        if self._isolated:
            return ProcessPool(self.folder, size=8)
        return InlinePool(self.folder, self.clock)

    @cached_property
    def _workers(self) -> list[Worker]:
        ledger, app = self.scope.ledger, self.scope.app
        sources = [Dispatcher(ledger, strict=True)]
        if self._labels:
            sources.append(Dispatcher.for_agent(ledger, "agent@test", app, self._labels))
        return [Worker(source, self._pool, self._observe) for source in sources]

    def _work(self, worker: Worker) -> None:
        worker.run(lambda: True)
        ledger = self.scope.ledger
        while due := ledger.backend.table.due(lines.CHAT, self.clock.now(), 500):
            sender = CapturingSender(ledger, self._catalog.settings, self._hear)
            sender.flush([key for _, key in due])

    def _hear(self, channel: str, text: str) -> None:
        self.sent.append(Sent(channel, text))

    def _observe(self, report: Report) -> None:
        self.emitted += [
            Emitted(message.topic, json.decode(message.body), message.key, report.job)
            for messages in [each.messages for each in report.pulses]
            + [each.messages for each in report.outcomes]
            for message in messages or ()
        ]
