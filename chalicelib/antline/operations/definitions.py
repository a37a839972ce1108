"""What a new, edited, broken or vanished definition does to a job's head."""

import os
from typing import TYPE_CHECKING

from msgspec import Raw

from antline.engine import agenda, coverage, keys, slots, spans, topics
from antline.engine.desk import Desk, remember
from antline.engine.records import BY_HAND, LIVE, Head, Health, Hold, Lane
from antline.ledger import Draft
from antline.ledger.mode import Mode

if TYPE_CHECKING:
    from antline.spec.job import Job

PAUSED_BY_FILE = "Paused by its definition (paused: true)."
KEPT_SEAMS = 20


def serialise(job: "Job") -> bytes:
    return job.model_dump_json(exclude_defaults=True, by_alias=True).encode()


def open_or_create(draft: Draft, app: str, name: str) -> Desk:
    if desk := Desk.open(draft, app, name):
        return desk
    salt = os.urandom(4).hex("-", 2)
    lanes = {BY_HAND: Lane(), LIVE: Lane()}
    freeze = Mode.read(draft, guard=True).of(app)
    head = Head(app, name, salt, lanes, Health(completed_at=draft.now), freeze=freeze)
    # Among 100,000 jobs, two are likely to share a salt. Their ids must differ all the same.
    head.serial = int.from_bytes(os.urandom(2)) >> 1 << 32
    return Desk(draft, head)


def define(desk: Desk, job: "Job") -> None:
    head, definition = desk.head, serialise(job)
    version = remember(job, definition)
    old = desk.job if head.version else None
    if old and old.schedule and (head.retired or _timing(old) != _timing(job)):
        _close_schedule(desk)
    _let_go_of_topic(desk)
    if version != head.version:
        desk.draft.put(keys.definition(head.app, job.name), Raw(definition))
    head.name, head.version, head.trigger = job.name, version, job.trigger
    head.timing, head.timezone = str(job.schedule or job.window or job.topic or ""), job.timezone
    head.after = job.after
    head.error = head.retired = head.hold = None
    head.health.clear("invalid")
    for lane in head.lanes.values():
        if lane.block:
            lane.block.recheck = desk.now

    if old is None or old.trigger != job.trigger:
        _begin(desk, old)
    elif _timing(old) != _timing(job) and (job.schedule or old.start != job.start):
        _retime(desk)  # Windows go on from their cursor, though a seek put it before the start.
    if job.topic:
        desk.draft.put(keys.consumer(head.app, job.topic), topics.Consumer(job.name, job.keep.ms))
        topics.enrol(desk.draft, head.app, job.topic)
        head.inbox = desk.now
    # An operator's pause or resume stands until the definition's own word changes.
    if job.paused and not (old and old.paused):
        head.pause = head.pause or Hold(PAUSED_BY_FILE, desk.now)
    elif not job.paused and head.pause and head.pause.reason == PAUSED_BY_FILE:
        agenda.unpause(desk, desk.now)


def retire(desk: Desk, reason: str) -> None:
    _let_go_of_topic(desk)
    desk.head.retired, desk.head.error = reason, None


def _timing(job: "Job") -> tuple[object, ...]:
    return job.schedule, job.window, job.timezone, job.start, job.end


def _close_schedule(desk: Desk) -> None:
    """Account for the old schedule's slots that are past: the new one fires none of them."""
    head = desk.head
    reason = head.pause.reason if head.pause else "Its schedule was edited before it could run."
    slots.skip(desk, LIVE, desk.now, head.retired or reason)


def _begin(desk: Desk, old: "Job | None") -> None:
    """The job is new, or has another kind of trigger."""
    head, job = desk.head, desk.job
    covered = old.trigger if old and old.grid else head.covered
    if old and old.window:
        head.window_cursor = head.live.cursor
    elif old and old.schedule:
        _add_seam(desk)
    head.live.cursor = head.live.block = head.inbox = None
    head.covered = None if job.grid else covered
    for lane in head.lanes.values():
        if lane.backfill:  # Its slots or windows are no more.
            lane.cursor, lane.block = lane.backfill.end, None
    if job.window and covered == "window":
        head.live.cursor = head.window_cursor
        _retime(desk)
    elif job.grid:
        cursor = _first_cursor(desk)
        head.live.cursor = head.origin = head.reached = cursor
        head.began = None
        # A slot proves nothing about a window, nor a window about a slot.
        coverage.erase_from(desk, cursor if covered == job.trigger else keys.EPOCH)
        coverage.find_first_gap(desk, cursor)


def _first_cursor(desk: Desk) -> int:
    head, job = desk.head, desk.job
    times = [job.starts, head.window_cursor if job.window else _present(desk)]
    known = [time for time in times if time is not None]
    return max(known) if known else spans.edge(job, desk.now)


def _present(desk: Desk) -> int:
    """After every slot that was handed out, though that was by a clock ahead of ours."""
    return max(desk.now, desk.head.claimed + 1)


def _add_seam(desk: Desk) -> int:
    """End the time that the old schedule's tasks stand for, which was up to its next slot."""
    head = desk.head
    assert head.live.cursor is not None
    seam = min(head.live.cursor, max(desk.now + 1, _present(desk)))
    head.seams = [*head.seams, (head.serial, seam)][-KEPT_SEAMS:]
    coverage.erase_from(desk, seam)
    for lease in head.leases.values():
        if lease.trigger == "schedule":
            lease.tasks = {id: (a, max(a, min(b, seam))) for id, (a, b) in lease.tasks.items()}
    return seam


def _retime(desk: Desk) -> None:
    head, job = desk.head, desk.job
    cursor = head.live.cursor
    if cursor is None:
        return
    if job.schedule:
        # The cursor stood at the old schedule's next slot, and the new one may come sooner.
        cursor = head.live.cursor = _add_seam(desk)
        head.origin, head.reached, head.began = min(head.origin, cursor), cursor, None
        _move_on(desk, desk.now, "The job had another schedule then.")
    if job.starts is not None:
        _move_on(desk, job.starts, "The job's start was moved past it.")


def _move_on(desk: Desk, time: int, reason: str) -> None:
    head, job, cursor = desk.head, desk.job, desk.head.live.cursor
    if cursor is not None and time > cursor:
        head.live.cursor = time
        if cursor == head.origin:
            head.origin = time
            coverage.find_first_gap(desk, time)
        elif job.window or spans.first(job, cursor, time):
            coverage.paint(desk, (cursor, time), "off", reason)


def _let_go_of_topic(desk: Desk) -> None:
    if desk.head.version and (topic := desk.job.topic):
        key = keys.consumer(desk.head.app, topic)
        consumer = desk.draft.get(key, topics.Consumer, guard=True)
        if consumer and consumer.job == desk.head.name:
            desk.draft.delete(key)
