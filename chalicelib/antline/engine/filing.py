"""Putting a task away, with all that follows from its status: queue, coverage, totals, expiry."""

from collections.abc import Iterator

from msgspec import Struct

from antline.engine import coverage, keys, queues
from antline.engine.desk import ROOM_BYTES, ROOM_KEYS, Desk
from antline.engine.records import (
    BY_HAND,
    FAILED,
    LIVE,
    SETTLED,
    WAITING,
    WAIVED_BY,
    Standing,
    Task,
)
from antline.ledger.draft import decode

RECENT = 20
MAX_REASON = 300


class Failure(Struct, omit_defaults=True):
    """Lists a failed task, so that finding it reads no other."""

    error: str
    at: int
    dismissed: bool = False
    """It was repaired, waived or cleared. Now it is only history, and expires with its task."""


def file(desk: Desk, task: Task, standing: Standing | None = None) -> None:
    """Store a task that is in no lease and no queue."""
    head, status = desk.head, task.status
    if head.seams:
        cut_at_seam(desk, task)
    if status in WAITING:
        queues.add(desk, task)
        desk.store(task)
    elif status in FAILED:  # These are kept until someone deals with them.
        desk.store(task)
        desk.draft.put(_failure_key(desk, task), Failure(task.error or "", desk.now))
        _count_failures(desk, 1)
    else:
        desk.store(task, desk.now + desk.job.keep.ms)

    # Only a first pass opens a gap by waiting or being cancelled, and a run by hand opens none:
    # a repair under way must not stall the jobs that follow this one.
    if task.trigger != (head.covered or head.trigger):
        pass  # It is left from another kind of trigger.
    elif status == "completed":
        # A window that is run by hand before its end proves nothing.
        if task.lane != BY_HAND or task.time <= desk.now:
            coverage.paint(desk, task.span, status)
    elif task.lane == LIVE or (task.lane != BY_HAND and (standing or status in FAILED)):
        reason = (task.error if status in FAILED else task.reason) or ""
        if status == "cancelled" and reason.startswith(WAIVED_BY):
            standing = "waived"  # It was running, so the waiver could not cover it at once.
        coverage.paint(desk, task.span, standing or status, reason[:MAX_REASON])

    if status not in WAITING:
        desk.tally(status, task.slots)
        if task.count:
            desk.tally("count", task.count)
        letter = "x" if status == "cancelled" else status[0]
        head.health.recent = head.health.recent[1 - RECENT :] + letter
        if backfill := head.lanes[task.lane].backfill:
            backfill.completed += status == "completed"
            backfill.failed += status in FAILED


def unfile(desk: Desk, task: Task) -> None:
    """Take a stored task out of its queue or the list of failures, to file it anew."""
    if task.status in WAITING:
        queues.remove(desk, task.lane, [task])
    elif task.status in FAILED:
        key = _failure_key(desk, task)
        if failure := desk.draft.get(key, Failure):
            desk.draft.delete(key)
            if not failure.dismissed:
                _count_failures(desk, -1)


def failures(desk: Desk) -> Iterator[tuple[str, Failure]]:
    """Those that nobody has dealt with, by their tasks' ids, from the latest back."""
    partition = keys.failures(desk.head.app, desk.head.name)
    items = desk.draft.scan(partition, reverse=True) if desk.head.failed else ()
    found = ((item.sort, decode(item, Failure)) for item in items)
    return ((id, failure) for id, failure in found if not failure.dismissed)


def dismiss(desk: Desk, task: Task) -> bool:
    """Stop counting a failure, and let it expire. False if it is not one that counts."""
    key, expires = _failure_key(desk, task), desk.now + desk.job.keep.ms
    failure = desk.draft.get(key, Failure)
    if failure is None or failure.dismissed:
        return False
    failure.dismissed = True
    desk.draft.put(key, failure, expires=expires)
    desk.store(task, expires)
    _count_failures(desk, -1)
    return True


def dismiss_repaired(desk: Desk) -> bool:
    """Look where a failure's mark was painted over. False if there was no room for all."""
    head = desk.head
    if head.mended and head.failed:
        low, high = head.mended
        for item in desk.draft.scan(keys.failures(head.app, head.name), keys.first_id(low)):
            is_open = not decode(item, Failure).dismissed
            task = desk.tasks([item.sort]).get(item.sort) if is_open else None
            if task and task.span[0] >= high:
                break
            if not desk.draft.fits(ROOM_KEYS // 2, ROOM_BYTES):
                return False
            if task and is_repaired(desk, task):
                dismiss(desk, task)
    head.mended = None
    return True


def is_repaired(desk: Desk, task: Task) -> bool:
    """Whether another task, or a waiver, has settled a failed task's span since."""
    if task.lane == BY_HAND or task.span[0] == task.span[1]:
        return False
    return all(mark.standing in SETTLED for mark in coverage.survey(desk, *task.span))


def cut_at_seam(desk: Desk, task: Task) -> None:
    """A task of an earlier schedule says nothing of the slots that came after the edit."""
    if task.trigger == "schedule":
        start, end = task.span
        seams = [time for serial, time in desk.head.seams if keys.serial_of(task.id) <= serial]
        task.span = start, max(start, min([end, *seams]))


def _failure_key(desk: Desk, task: Task) -> tuple[str, str]:
    return keys.failures(desk.head.app, desk.head.name), task.id


def _count_failures(desk: Desk, change: int) -> None:
    head = desk.head
    head.failed += change
    if head.failed == 0:
        desk.draft.delete(keys.failing(head.app, head.name))
    elif head.failed == change:
        desk.draft.put(keys.failing(head.app, head.name), None)
