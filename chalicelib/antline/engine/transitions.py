"""What an outcome does to a task. Pure: no reading, no writing, no clock and no chance."""

from typing import TYPE_CHECKING
from zlib import crc32

from antline.engine.records import BY_HAND, Attempt, Lease, Status, Task
from antline.runner.protocol import NULL, Outcome, Pulse

if TYPE_CHECKING:
    from antline.spec.job import Job

DEFAULT_RETRIES = 5
MAX_CRASHES = 3
MAX_BACKOFF = 3_600_000
KEPT_ATTEMPTS = 20
KEPT_OUTPUT = 2_000
"""Characters of each attempt but the latest."""


def pulse(task: Task, lease: Lease, news: Pulse) -> None:
    """The task is still running."""
    if not task.log or task.log[-1].ending != "running":
        _begin(task, Attempt(0, "running", news.started, None, lease.worker, lease.version))
    task.status = "running"
    task.log[-1].output = news.output or task.log[-1].output
    task.busy_until = news.busy_until or task.busy_until
    task.progress = news.progress or task.progress
    if news.checkpoint not in (NULL, task.checkpoint):
        task.checkpoint, task.advanced = news.checkpoint, True


def finish(task: Task, lease: Lease, outcome: Outcome, job: "Job", now: int) -> None:
    """An attempt has ended. The task is now final, or waits until `task.due`."""
    ending = outcome.ending
    attempt = Attempt(
        0, ending, outcome.started, outcome.finished, lease.worker, lease.version,
        outcome.error, outcome.output, outcome.code,
    )  # fmt: skip
    if task.log and task.log[-1].ending == "running":
        seen = task.log.pop()
        task.attempts -= 1
        attempt.started, attempt.output = seen.started, attempt.output or seen.output
    _begin(task, attempt)
    task.error, task.reason = outcome.error, None
    task.filed = outcome.filed
    advanced, task.advanced = task.advanced, False
    not_before = outcome.not_before
    if ending in ("timeout", "crashed", "interrupted", "cancelled"):
        not_before = max(not_before, task.busy_until)
    task.busy_until = 0

    if ending == "completed":
        task.status, task.checkpoint = "completed", NULL
        task.result, task.digest, task.count = outcome.result, outcome.digest, outcome.count
    elif task.id in lease.cancelled:
        task.status, task.reason = "cancelled", lease.cancelled[task.id]
    elif ending == "later":
        _wait(task, not_before, now, "Its handler asked to run again later.")
    elif ending == "timeout" and advanced:
        _wait(task, not_before, now, "It goes on from its checkpoint.")
    elif ending in ("crashed", "interrupted", "cancelled"):
        task.crashes += ending == "crashed"
        task.alone |= ending == "crashed"
        if job.on_crash == "fail" or task.crashes >= MAX_CRASHES:
            task.status, task.error = "failed", task.error or "It was interrupted."
        else:
            _wait(task, not_before, now, "Its process ended before it did.")
    else:
        task.failures += 1
        if ending == "permanent" or task.failures > retries(task, job):
            task.status = "timeout" if ending == "timeout" else "failed"
        else:
            due = max(not_before, now + backoff(task, job))
            _wait(task, due, now, "It waits for a retry.")


def retries(task: Task, job: "Job") -> int:
    if job.retries is not None:
        return job.retries
    # Someone who runs a job by hand is waiting for the answer.
    return 0 if job.schedule or task.lane == BY_HAND else DEFAULT_RETRIES


def backoff(task: Task, job: "Job") -> int:
    """Doubling, and up to a tenth more, so that tasks which failed together come back apart."""
    first = job.retry_delay.ms
    delay = min(first << min(task.failures - 1, 32), max(first, MAX_BACKOFF))
    return delay + (delay * crc32(f"{task.id}{task.failures}".encode()) >> 32) // 10


def revive(task: Task, now: int, reason: str) -> None:
    """Give a task that has ended a new allowance of retries."""
    task.failures = task.crashes = 0
    # A slot that a seek passed over may still lie ahead.
    _wait(task, now if task.lane == BY_HAND else task.time, now, reason)


def _wait(task: Task, due: int, now: int, reason: str) -> None:
    status: Status = "delayed" if due > now else "ready"
    task.status, task.due, task.reason = status, max(due, now), reason


def _begin(task: Task, attempt: Attempt) -> None:
    if task.log:
        task.log[-1].output = task.log[-1].output[-KEPT_OUTPUT:]
        del task.log[: 1 - KEPT_ATTEMPTS]
    task.attempts = attempt.number = task.attempts + 1
    task.log.append(attempt)
