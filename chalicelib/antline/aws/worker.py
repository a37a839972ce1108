"""The queue function: it works on the jobs that its wakes name, while there is work and time."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json

import antline.spec.job  # noqa: F401  The first claim needs it, and start-up has the most CPU.
from antline.aws.release import FLUSH, JOBS, OVERHEAD, Release
from antline.aws.variables import Variables
from antline.backends.aws.deployment import Deployment
from antline.backends.aws.service import Service
from antline.backends.aws.sqs import read_wake
from antline.backends.ports import Wake
from antline.engine.dispatcher import Dispatcher
from antline.engine.worker import GRACE, Worker
from antline.ledger import Ledger, lines
from antline.runner.pool import ProcessPool
from antline.runner.protocol import Report

TURN_SECONDS = 60
"""Then it takes no more, and the job goes to the back of the queue, behind any live work."""

log = logging.getLogger("antline")


class QueueWorker:
    def __init__(
        self, deployment: Deployment, root: Path, ledger: Callable[[], Ledger], processes: int
    ) -> None:
        self._deployment = deployment
        self._root = root
        self._processes = processes
        self._pool: ProcessPool | None = self._start_pool()  # First: it starts up beside us.
        self._ledger = ledger()
        self._lambda = Service("lambda", deployment)

    def handle(self, event: dict[str, Any], context: Any) -> dict[str, Any]:
        """Answer with the messages that are not wakes, which end as dead letters.

        Any other failure fails the invocation. No work depends on the message's return: what it
        left undone is still due at the next tick.
        """
        wakes, strays = [], []
        for record in event["Records"]:
            try:
                wakes.append(read_wake(record["body"]))
            except DecodeError as error:
                log.error("Message %s is not a wake: %s", record["messageId"], error)
                strays.append({"itemIdentifier": record["messageId"]})
        if chat := [wake.key for wake in wakes if wake.line == lines.CHAT]:
            # Only the HTTP function can read the chat credentials.
            self._lambda.call(
                "invoke",
                FunctionName=self._deployment.name,
                InvocationType="Event",
                Payload=json.encode({FLUSH: chat}),
            )
        if work := [wake for wake in wakes if wake.line != lines.CHAT]:
            self._work(work, context)
        return {"batchItemFailures": strays}

    def _work(self, wakes: list[Wake], context: Any) -> None:
        pool = self._pool = self._pool or self._start_pool()
        left = context.get_remaining_time_in_millis()
        deadline = self._ledger.clock.now() + left - OVERHEAD // 2
        worker = Worker(Dispatcher(self._ledger, wakes, deadline=deadline), pool, _log_outcomes)
        timers = [
            threading.Timer(TURN_SECONDS, worker.drain),
            # Stopped by us, it records what it interrupts. Stopped by Lambda, it could not.
            threading.Timer((left - 2 * GRACE) / 1000, worker.stop),
        ]
        for timer in timers:
            timer.start()
        try:
            # It waits out a throttle. A failed invocation would have Lambda poll more slowly.
            worker.run(done=lambda: True)
        finally:
            for timer in timers:
                timer.cancel()
            if worker.runs:  # Their handlers would thaw in the next invocation, with no lease.
                self._pool = None
                pool.close()

    def _start_pool(self) -> ProcessPool:
        if names := Release.read(self._root).secret_variables:
            stored = Variables(self._deployment, "worker").read()
            for name in stored.keys() & names:
                os.environ.setdefault(name, stored[name])  # Lambda's own PATH or TZ stays.
        return ProcessPool(self._root / JOBS, self._processes)


def _log_outcomes(report: Report) -> None:
    """A line for each batch: one for each task could cost more than the tasks."""
    if endings := Counter(outcome.ending for outcome in report.outcomes):
        log.info("Ran tasks", extra={"app": report.app, "job": report.job, "endings": endings})
