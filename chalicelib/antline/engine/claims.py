"""Handing out work. One write moves a cursor and adds the lease: no slot is lost or doubled."""

from collections.abc import Callable
from itertools import islice, takewhile
from typing import NamedTuple

from antline.engine import coverage, dependencies, filing, queues, slots, spans, topics
from antline.engine.desk import Desk
from antline.engine.records import (
    BY_HAND,
    LIVE,
    SETTLED,
    UNDER_WAY,
    WAITING,
    Head,
    Lane,
    Lease,
    Span,
    Task,
)
from antline.runner.protocol import Batch, Call

MAX_LEASED = 4_096
"""Tasks in all the leases of a job, which must fit in its head."""
LEASE_WEIGHT = 3
"""A lease itself takes the room of so many tasks."""
GROUPS_PER_LEASE = 5
"""Each group that records a part of a lease rewrites the head, with all that is left of it."""
LONG_AGO = 0
NOT_MISSING = (*SETTLED, *UNDER_WAY)


class Taker(NamedTuple):
    """A worker that asks for work."""

    name: str
    term: int
    grace: int
    lane: str | None = None
    """It takes work from this lane alone."""
    deadline: int | None = None
    """It is gone by this time."""
    labels: tuple[str, ...] = ()
    knows: Callable[[Head], bool] = lambda head: True
    """Whether its job files define the job as the ledger does. If not, it may lack the handler."""

    def can_run(self, desk: Desk) -> bool:
        job = desk.job
        in_time = self.deadline is None or desk.now + job.timeout.ms <= self.deadline
        is_ours = job.agent in self.labels if self.labels else job.agent is None
        return in_time and is_ours and self.knows(desk.head)


def ready_at(desk: Desk, name: str) -> int | None:
    """From when a lane has work to hand out. None while something else must happen first."""
    head, lane = desk.head, desk.head.lanes[name]
    if head.stopped or head.is_frozen or (head.pause and name != BY_HAND):
        return None
    if (name == BY_HAND and not lane.waiting) or not _has_capacity(desk, name):
        return None
    times = [lane.first_due, head.inbox if name == LIVE and head.trigger == "topic" else None]
    if head.freeze and name == LIVE:
        pass  # With intake frozen, the live cursor cuts nothing new.
    elif lane.block:
        times.append(lane.block.recheck)
    elif span := next_span(desk, lane):
        due = spans.due(desk.job, span)
        times.append(LONG_AGO if lane.backfill and due <= desk.now else due)
    elif lane.backfill and (lane.cursor or 0) < lane.backfill.end:
        times.append(LONG_AGO)  # Only its cursor is left to move.
    ready = min((time for time in times if time is not None), default=None)
    if ready is None:
        return None
    return max(ready, head.hold.until or 0) if head.hold and name != BY_HAND else ready


def is_backlog(desk: Desk, name: str, ready: int, grace: int) -> bool:
    """Work is live when it is fresh: just due, and not left over from the job's last claim."""
    return name != BY_HAND and (ready <= desk.head.claimed or ready < desk.now - grace)


def next_span(desk: Desk, lane: Lane) -> Span | None:
    if lane.cursor is None:
        return None
    if lane.backfill:
        return spans.first(desk.job, lane.cursor, lane.backfill.end)
    return spans.first(desk.job, lane.cursor, now=desk.now)


def claim(desk: Desk, taker: Taker, live_only: bool) -> Batch | None:
    """Lease tasks: runs by hand, then live work, then backfills; in each lane, retries first."""
    head = desk.head
    if head.stopped or not desk.has_room() or not taker.can_run(desk):
        return None
    for name in head.lanes:
        ready = ready_at(desk, name)
        if ready is None or ready > desk.now or taker.lane not in (None, name):
            continue
        backlog = is_backlog(desk, name, ready, taker.grace)
        if (backlog and live_only) or (name != BY_HAND and slots.hold(desk)):
            continue
        limit = min(head.batch, _share_of_head(desk))
        if desk.job.on_crash == "fail":
            limit = 1  # If its worker died, nobody could tell which of a batch had started.
        stored = _dequeue(desk, name, limit)
        if not stored and name == LIVE and head.trigger == "topic" and head.inbox is not None:
            stored = topics.take(desk, limit)
        if tasks := stored or _cut(desk, name, limit, taker.grace):
            return _lease(desk, taker, tasks, bool(stored), backlog)
    return None


def _share_of_head(desk: Desk) -> int:
    """The most tasks in one lease."""
    caps = (lane.backfill.concurrency or 0 for lane in desk.head.lanes.values() if lane.backfill)
    share = MAX_LEASED // max([desk.job.concurrency, *caps]) - LEASE_WEIGHT
    return max(1, min(share, GROUPS_PER_LEASE * desk.draft.max_keys))


def _has_capacity(desk: Desk, name: str) -> bool:
    """Lanes share the job's concurrency, unless a backfill was given a greater one of its own."""
    head, concurrency = desk.head, desk.job.concurrency
    if not head.leases:
        return True
    caps = {
        n: lane.backfill.concurrency or concurrency
        for n, lane in head.lanes.items()
        if lane.backfill
    }
    if len(head.leases) >= max([concurrency, *caps.values()]):
        return False
    if name in caps:
        return sum(lease.lane == name for lease in head.leases.values()) < caps[name]
    return not slots.is_full(desk)


def _dequeue(desk: Desk, name: str, limit: int) -> list[Task]:
    first_due = desk.head.lanes[name].first_due
    if first_due is None or first_due > desk.now:
        return []
    entries = takewhile(lambda entry: entry[0] <= desk.now, queues.entries(desk, name))
    tasks: list[Task] = []
    for task in desk.tasks(id for _, id in islice(entries, limit)).values():
        if tasks and (task.alone or tasks[0].alone or not desk.draft.fits(len(tasks) + 10)):
            break
        if tasks and task.trigger != tasks[0].trigger:
            break
        if task.status not in WAITING or desk.lease_of(task.id):
            continue  # On DynamoDB, an entry may stay in view a moment after it was taken.
        filing.cut_at_seam(desk, task)
        tasks.append(task)
    queues.remove(desk, name, tasks)
    return tasks


def _cut(desk: Desk, name: str, limit: int, grace: int) -> list[Task]:
    """New tasks from a lane's cursor. They are not stored: the lease is their only record."""
    job, lane = desk.job, desk.head.lanes[name]
    backfill, tasks = lane.backfill, list[Task]()
    if lane.cursor is None or (lane.block and (lane.block.recheck or desk.now + 1) > desk.now):
        return tasks
    end = backfill.end if backfill else None
    gap_end = lane.cursor
    while len(tasks) < limit and (desk.has_room() if job.after else True):
        if backfill and backfill.only_gaps and lane.cursor >= gap_end:
            marks = coverage.survey(desk, lane.cursor, backfill.end)
            gap = next((mark for mark in marks if mark.standing not in NOT_MISSING), None)
            lane.cursor, gap_end = (gap.start, gap.end) if gap else (backfill.end, backfill.end)
            end = gap_end
        cursor = lane.cursor
        if job.schedule and not slots.pass_over(desk, name, grace):
            if backfill and desk.has_room() and not desk.head.hold:
                lane.cursor = backfill.end
            break
        span = spans.first(job, lane.cursor, end, None if backfill else desk.now)
        if backfill and span is None:
            lane.cursor = max(lane.cursor, end or 0)
            if lane.cursor < backfill.end:
                continue
        if span is None or spans.due(job, span) > desk.now:
            break
        if job.after and not dependencies.admit(desk, name, span):
            if lane.block and lane.cursor == cursor:
                break
            continue
        tasks.append(desk.new_task(job.trigger, name, span))
        lane.cursor = span[1]
    if lane.block and lane.block.recheck is not None and lane.block.recheck <= desk.now:
        dependencies.unblock(desk, name)  # An edit took away its task, or the job's `after`.
    return tasks


def _lease(desk: Desk, taker: Taker, tasks: list[Task], stored: bool, backlog: bool) -> Batch:
    head, job, now, lane = desk.head, desk.job, desk.now, tasks[0].lane
    assert head.version
    head.fence += 1
    head.claimed = now
    held = {task.id: task.span for task in tasks}
    head.leases[head.fence] = Lease(
        taker.name, lane, tasks[0].trigger, head.version, now, now + taker.term, held, stored
    )
    tolerance = max(1, job.max_errors - head.health.errors) if job.max_errors else None
    return Batch(
        head.app, head.name, head.fence, head.version, desk.definition, job.timeout.ms,
        [_call(task) for task in tasks], backlog, tolerance if lane == LIVE else None,
        (job.cwd or ".") if job.to_file else None,
    )  # fmt: skip


def _call(task: Task) -> Call:
    start, end = task.span if task.trigger == "window" else (None, None)
    return Call(
        task.id,
        task.attempts + 1,
        task.time,
        start,
        end,
        task.messages,
        task.checkpoint,
        task.input,
    )
