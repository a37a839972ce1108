"""Reading the ledger: jobs, tasks and attempts, as JSON-ready views for every interface."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import islice
from typing import get_args

from msgspec import json

from antline.backends.ports import FIRST, LAST, Item
from antline.chat import outbox
from antline.engine import coverage, keys, queues
from antline.engine.desk import Desk
from antline.engine.records import BY_HAND, FAILED, LIVE, OPEN, Attempt, Head, Status, Task
from antline.errors import Invalid
from antline.ledger.draft import decode
from antline.operations import pages, repairs
from antline.operations.pages import Page
from antline.operations.scope import Scope
from antline.operations.views import (
    AttemptView,
    BackfillProgress,
    Delivery,
    JobView,
    State,
    TaskView,
)
from antline.runner.protocol import trace_id
from antline.text import key_part, suggest
from antline.timing.instants import iso, iso_second

PAGE = 200


LETTERS: dict[str, Status] = {
    "c": "completed", "f": "failed", "t": "timeout", "s": "skipped", "x": "cancelled"
}  # fmt: skip


def list_jobs(scope: Scope) -> list[JobView]:
    now = scope.ledger.clock.now()
    return [job_view(head, now) for head in scope.jobs()]


def jobs_page(
    scope: Scope,
    search: str | None = None,
    state: State | None = None,
    cursor: str | None = None,
    limit: int = pages.LIMIT,
) -> Page[JobView]:
    """By name. `search` is a part of the name, in any letter case."""
    draft, part = scope.ledger.read(), (search or "").strip().lower()

    def view(item: Item) -> JobView | None:
        head = decode(item, Head) if part in item.sort else None
        is_wanted = head and not head.reminder and state in (None, state_of(head, draft.now))
        return job_view(head, draft.now) if head and is_wanted else None

    items = pages.after(draft, keys.heads(scope.app), cursor)
    return pages.cut(((item.sort, view(item)) for item in items), limit)


def job(scope: Scope, name: str) -> JobView:
    desk = scope.look(name)
    return job_view(desk.head, desk.now)


def state_of(head: Head, now: int) -> State:
    if head.stopped:
        return "error" if head.error else "ended"
    is_spent = head.live.cursor is not None and head.next is None and not head.leases
    if is_spent and not head.waiting:
        return "ended"
    return "paused" if head.is_paused(now) else "active"


def job_view(head: Head, now: int) -> JobView:
    """From the head alone, so that a list of any length parses no definition."""
    pause, hold = (h if h and h.lasts(now) else None for h in (head.pause, head.hold))
    cause = pause or head.freeze or hold or head.live.block
    muted = head.health.muted_until
    return JobView(
        name=head.name,
        state=state_of(head, now),
        reason=head.stopped or (cause.reason if cause else None),
        trigger=head.trigger,
        timing=head.timing,
        timezone=head.timezone,
        file=head.file,
        next=None if pause else maybe_iso(head.next),
        watermark=maybe_iso(coverage.watermark(head)) if head.trigger == "window" else None,
        running=len(head.leases),
        waiting=head.waiting,
        failed=head.failed,
        recent=[LETTERS[letter] for letter in head.health.recent],
        totals=head.totals,
        muted_until=iso_second(muted) if muted > now else None,
        backfills=[
            BackfillProgress(
                id=id,
                start=iso(backfill.start),
                end=iso(backfill.end),
                cursor=iso(backfill.start if lane.cursor is None else lane.cursor),
                by=backfill.by,
                completed=backfill.completed,
                failed=backfill.failed,
            )
            for id, lane in head.lanes.items()
            if (backfill := lane.backfill)
        ],
    )


def tasks(
    scope: Scope,
    job: str,
    *,
    status: str | None = None,
    start: str | None = None,
    end: str | None = None,
) -> Iterator[TaskView]:
    """Newest first."""
    return pages.whole(_task_rows(scope.look(job), status, start, end, None))


def tasks_page(
    scope: Scope,
    job: str,
    *,
    status: str | None = None,
    start: str | None = None,
    end: str | None = None,
    cursor: str | None = None,
    limit: int = pages.LIMIT,
) -> Page[TaskView]:
    """Newest first."""
    rows = _task_rows(scope.look(job), status, start, end, cursor)
    return pages.cut(rows, limit, pages.MAX_READ // 2)


def task(scope: Scope, job: str, id: str) -> TaskView:
    desk = scope.look(job)
    return task_view(desk, repairs.find(desk, [id])[0])


def logs(scope: Scope, job: str, id: str | None = None, limit: int = 10) -> list[AttemptView]:
    """The attempts of one task, or of the latest tasks; oldest first."""
    desk = scope.look(job)
    found = repairs.find(desk, [id]) if id else [*islice(history(desk), limit)]
    attempts = [(attempt, each) for each in reversed(found) for attempt in each.log]
    return [_attempt_view(each, attempt) for attempt, each in attempts]


def history(
    desk: Desk, low: str = FIRST, high: str = LAST, status: Status | None = None
) -> Iterator[Task]:
    """Newest first. Tasks that are unfinished or failed are found without reading the others."""
    head = desk.head
    leased = [id for lease in head.leases.values() for id in lease.tasks]
    leased = sorted((id for id in leased if low <= id <= high), reverse=True)
    found: Iterable[Task]
    if status in FAILED:
        items = desk.draft.scan(keys.failures(head.app, head.name), low, high, reverse=True)
        found = _fetch(desk, (item.sort for item in items if not item.is_expired(desk.now)))
    elif status in OPEN:
        queued = (id for lane in head.lanes for _, id in queues.entries(desk, lane))
        ids = leased + [id for id in queued if low <= id <= high]
        found = _fetch(desk, iter(sorted(ids, reverse=True)))
    else:
        items, held = desk.draft.scan(desk.task_partition, low, high, reverse=True), set(leased)
        stored = (
            decode(item, Task)
            for item in items
            if item.sort not in held and not item.is_expired(desk.now)
        )
        found = merge(_fetch(desk, iter(leased)), stored, key=lambda each: each.id, reverse=True)
    return (each for each in found if status in (None, each.status))


def ids_between(desk: Desk, low: int | None, high: int | None) -> tuple[str, str]:
    """The bounds of the ids of the tasks for a stretch of time."""
    shift = desk.head.trigger == "window"  # A window's time is its end, which it does not hold.
    first = FIRST if low is None else keys.first_id(low + shift)
    return first, LAST if high is None else keys.first_id(high + shift)


def task_view(desk: Desk, task: Task) -> TaskView:
    last = task.log[-1] if task.log else None
    duration = _duration(last) if last else None
    has_span = task.trigger == "window" or task.slots > 1
    is_open = task.status in OPEN
    return TaskView(
        id=task.id,
        trace_id=trace_id(task.id),
        job=desk.head.name,
        status=task.status,
        trigger=_trigger(task),
        time=iso(task.time),
        start=iso(task.span[0]) if has_span else None,
        end=iso(task.span[1]) if has_span else None,
        attempts=task.attempts,
        version=last.version if last else None,
        code=last.code if last else None,
        result=json.decode(task.result),
        count=task.count,
        error=task.error,
        reason=f"{task.slots:,} slots. {task.reason}" if task.slots > 1 else task.reason,
        digest=task.digest,
        deliveries=_deliveries(desk, task),
        messages=None if task.messages is None else [json.decode(m) for m in task.messages],
        progress=task.progress and {"done": task.progress[0], "total": task.progress[1]},
        checkpoint=json.decode(task.checkpoint),
        due_at=iso_second(task.due) if task.status == "delayed" else None,
        started_at=iso_second(last.started) if last else None,
        finished_at=iso_second(last.finished) if last and last.finished and not is_open else None,
        duration=duration,
        speed=round(task.count / duration, 1) if task.count and duration else None,
    )


def maybe_iso(time: int | None) -> str | None:
    return None if time is None else iso(time)


def _task_rows(
    desk: Desk, status: str | None, start: str | None, end: str | None, cursor: str | None
) -> pages.Rows[TaskView]:
    wanted, last = None if status is None else _status(status), key_part(cursor)
    low, high = (None if text is None else desk.moment(text) for text in (start, end))
    if start is not None and end is not None:
        desk.between(start, end)
    # These have no index, so they are sifted here, where the reads are counted.
    sifted = wanted in ("completed", "skipped", "cancelled")
    first, final = ids_between(desk, low, high)
    return (
        (each.id, task_view(desk, each) if wanted in (None, each.status) else None)
        for each in history(desk, first, min(final, last or LAST), None if sifted else wanted)
        if each.id != last
    )


def _fetch(desk: Desk, ids: Iterator[str]) -> Iterator[Task]:
    while page := [*islice(ids, PAGE)]:
        found = desk.current(page)
        yield from (found[id] for id in page if id in found)


def _deliveries(desk: Desk, task: Task) -> list[Delivery]:
    notices = outbox.deliveries(desk.draft, task.notices) if task.notices else []
    found = [
        Delivery(id=each["id"], channel=each["channel"], state=each["state"], reason=each["reason"])
        for each in filter(None, notices)
    ]
    if task.filed:
        found.append(
            Delivery(id=task.id, channel="file", state=task.filed[0], reason=task.filed[1])
        )
    return found


def _attempt_view(task: Task, attempt: Attempt) -> AttemptView:
    return AttemptView(
        task=task.id,
        time=iso(task.time),
        start=iso(task.span[0]) if task.trigger == "window" else None,
        attempt=attempt.number,
        status="failed" if attempt.ending == "permanent" else attempt.ending,
        trigger=_trigger(task),
        worker=attempt.worker,
        version=attempt.version,
        code=attempt.code,
        started_at=iso_second(attempt.started),
        finished_at=None if attempt.finished is None else iso_second(attempt.finished),
        duration=_duration(attempt),
        error=attempt.error,
        output=attempt.output,
    )


def _trigger(task: Task) -> str:
    return task.trigger if task.lane == LIVE else "manual" if task.lane == BY_HAND else "backfill"


def _duration(attempt: Attempt) -> float | None:
    return None if attempt.finished is None else (attempt.finished - attempt.started) / 1000


def _status(word: str) -> Status:
    known: tuple[Status, ...] = get_args(Status)
    if status := next((each for each in known if each == word.strip().lower()), None):
        return status
    raise Invalid(f"{word!r} is not a status.{suggest(word, known)} Use one of {', '.join(known)}.")
