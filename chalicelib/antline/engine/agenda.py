"""The start and the end of every decision about a job: catch up with time; store the head."""

from functools import partial

from msgspec import Raw, json

from antline.backends.ports import Wake
from antline.engine import (
    alerts,
    bell,
    claims,
    coverage,
    dependencies,
    filing,
    keys,
    outcomes,
    slots,
    spans,
)
from antline.engine.desk import Desk
from antline.engine.records import LIVE
from antline.ledger import lines

RANKS = {lines.LIVE: 0, lines.CHORE: 1, lines.BACKLOG: 2}
LINGER = 4_000
"""Less than the heartbeat on AWS, which moves a head on before the slicer would find it overdue."""


def catch_up(desk: Desk, grace: int) -> None:
    """Do what the passing of time asks for, and needs no process."""
    if desk.head.version is None:
        return
    outcomes.reap(desk)
    if not desk.head.freeze:  # Time stands still for a frozen job, so the ledger comes to rest.
        _pass_time(desk, grace)


def thaw(desk: Desk, grace: int) -> None:
    """End a freeze. Its slots are dealt with as after downtime, under the freeze's reason."""
    head = desk.head
    head.health.completed_at = desk.now  # `expect` starts afresh.
    if head.version:
        _pass_time(desk, grace)
    if head.trigger == "topic":  # A copy of the ledger may have missed an announcement.
        head.inbox = max(desk.now, head.inbox or 0)
    head.freeze = None


def _pass_time(desk: Desk, grace: int) -> None:
    head = desk.head
    if head.pause and head.pause.until and not head.pause.lasts(desk.now):
        unpause(desk, head.pause.until)
    if head.trigger == "schedule" and not head.stopped and not head.pause:
        slots.pass_over(desk, LIVE, grace)
    alerts.on_silence(desk)
    if head.reminder:
        bell.catch_up(desk, head.reminder)


def unpause(desk: Desk, at: int) -> None:
    head = desk.head
    if head.pause and head.trigger == "schedule":
        slots.skip(desk, LIVE, min(at, spans.horizon(desk.job, desk.now)), head.pause.reason)
    head.pause = None
    head.health.errors = 0
    head.health.completed_at = max(head.health.completed_at, at)  # `expect` starts afresh.


def save(desk: Desk, grace: int, may_linger: bool = False) -> None:
    """Store the head, if it changed, in the line and for the time at which it next needs a look.

    Where workers go by wakes and not by the lines, a head that was just served `may_linger` at its
    old place. Most tasks end meanwhile, and a move in DynamoDB's index costs two writes.
    """
    head, draft = desk.head, desk.draft
    plan: list[tuple[int, str]] = []
    if head.version is not None:
        is_finished = _finish_backfills(desk)
        is_flushed = coverage.flush(desk) and filing.dismiss_repaired(desk)
        if not dependencies.release(desk) or not is_flushed or not is_finished:
            plan.append((desk.now, lines.CHORE))
        plan += _plan(desk, grace)
        if head.reminder and not head.freeze and bell.forget(desk, head.reminder):
            return

    order = partial(_order, desk.now)
    if head.offer or (head.version and desk.job.agent):
        _offer(desk, min((e for e in plan if e[1] != lines.CHORE), key=order, default=None))
        plan = [entry for entry in plan if entry[1] == lines.CHORE or not desk.job.agent]
    head.due = min(plan, key=order, default=None)
    # A lease's end gets no wake: it is nearly always renewed, and the slicer finds the rest.
    if head.leases:
        plan.append((min(lease.until for lease in head.leases.values()), lines.CHORE))
    time, line = min(plan, key=order, default=(None, None))
    old, data = desk.item, json.encode(head)
    is_far = time is not None and time > desk.now + 2 * LINGER
    if may_linger and head.leases and is_far and old and 0 <= desk.now - (old.due or 0) < LINGER:
        time, line = old.due, old.line
    if old is None or (old.line, old.due, old.data) != (line, time, data):
        key = keys.head(head.app, head.name)
        draft.put(key, Raw(data), line=line, due=time, wake=False)
        # A time that the head already stood in a line for has its wake.
        is_new = old is None or old.due != time
        if head.due and (head.due[0] <= desk.now or (head.due[0] == time and is_new)):
            draft.wakes[key] = Wake(head.due[1], key, head.due[0])


def _order(now: int, entry: tuple[int, str]) -> tuple[int, int, int]:
    """The earliest; and of what is due together, live work, since any visit does the chores."""
    return max(entry[0], now), RANKS[entry[1]], entry[0]


def _offer(desk: Desk, work: tuple[int, str] | None) -> None:
    head, label = desk.head, desk.job.agent
    offer = (work[0], lines.of_agents(work[1], head.app, label)) if work and label else None
    if offer != head.offer:
        head.offer, key = offer, keys.offer(head.app, head.name)
        if offer:
            desk.draft.put(key, None, line=offer[1], due=offer[0], wake=False)
        else:
            desk.draft.delete(key)


def _plan(desk: Desk, grace: int) -> list[tuple[int, str]]:
    head, job = desk.head, desk.job
    span = None if head.stopped else claims.next_span(desk, head.live)
    head.next = spans.due(job, span) if span else None
    plan = []
    for name in head.lanes:
        if (ready := claims.ready_at(desk, name)) is not None:
            backlog = claims.is_backlog(desk, name, ready, grace)
            # Jobs with a backlog take turns: each goes to the back of the line when it is served.
            plan.append(
                (max(ready, head.claimed), lines.BACKLOG) if backlog else (ready, lines.LIVE)
            )
    if head.freeze:
        return plan
    chores = [alerts.overdue_at(desk), head.pause.until if head.pause else None]
    if head.reminder:
        chores += bell.chores(desk, head.reminder)
    if job.schedule and head.next is not None and not head.pause:
        # Whether or not it can start, the slot may have to be skipped, or cancel the one before.
        expiry = head.next + job.expires.ms + 1 if job.expires else None
        chores += [time for time in (head.next, expiry) if time is not None and time > desk.now]
    return plan + [(time, lines.CHORE) for time in chores if time is not None]


def _finish_backfills(desk: Desk) -> bool:
    """False if there was no room for all their summaries."""
    head = desk.head
    for name, lane in [*head.lanes.items()]:
        if lane.backfill is None or (lane.cursor or 0) < lane.backfill.end or lane.waiting:
            continue
        if all(lease.lane != name for lease in head.leases.values()):
            if not desk.draft.fits(6):
                return False
            del head.lanes[name]
            alerts.on_backfill(desk, lane.backfill)
    return True
