"""`after`: a task waits for other jobs, holding no worker and doing no polling.

A blocked job signals the job that it waits for, which lists it as a waiter and signals back once
the need is met. Each step writes one head, so a busy job is never in conflict with its followers.
"""

from typing import NamedTuple

from antline.backends.ports import Key
from antline.engine import alerts, coverage, keys, slots, spans
from antline.engine.desk import Desk
from antline.engine.records import LIVE, SETTLED, UNDER_WAY, Block, Need, Span, Standing
from antline.ledger import lines
from antline.ledger.draft import decode

RECHECK = 900_000
"""How often a wait is looked at, until it turns out to be behind a gap and chat has been told."""
RECHECK_ABSENT = 60_000
"""The same for a job that has yet to be loaded, and so keeps no list of waiters."""


class Obstacle(NamedTuple):
    reason: str
    standing: Standing = "waiting"


def admit(desk: Desk, name: str, span: Span) -> bool:
    """Whether the task at a lane's cursor may start. If not, the lane is blocked or moved on."""
    job, head, lane = desk.job, desk.head, desk.head.lanes[name]
    time = span[job.trigger == "window"]
    need = Need((keys.EPOCH, time))
    if lane.backfill:  # A repair looks only at its own span, and not at gaps before it.
        need = Need((min(span[0], time - 1), time), name)
    for other in job.after:
        if other not in desk.upstream:
            desk.upstream[other] = Desk.open(desk.draft, head.app, other, guard=False)
        if found := obstacle(desk.upstream[other], other, need):
            _give_way(desk, name, span, other, need, found)
            return False
    unblock(desk, name)
    return True


def unblock(desk: Desk, name: str) -> None:
    lane = desk.head.lanes[name]
    if lane.block and name == LIVE:
        slots.excuse(desk, desk.now)
        desk.head.health.clear("blocked")
    lane.block = None


def obstacle(upstream: Desk | None, name: str, need: Need) -> Obstacle | None:
    """What stands between a job and a follower's need."""
    if upstream is None or upstream.head.version is None or upstream.job.grid is None:
        return Obstacle(f"It waits for {name}, which is not a job with slots or windows.", "failed")
    job, head, (low, high) = upstream.job, upstream.head, need.span
    if need.backfill in head.lanes:
        return Obstacle(f"It waits for the backfill of {name}.")
    time = high if job.ends is None else min(high, job.ends)
    if job.window:
        if (coverage.watermark(head) or 0) >= time and not need.backfill:
            return None
        marks = coverage.survey(upstream, low if need.backfill else head.origin, time)
        mark = next((m for m in marks if m.standing not in (*SETTLED, "outside")), None)
        what = f"to reach {spans.when(job, time)}"
    else:
        slot = upstream.job.grid.before(time)
        mark = None if slot is None else next(coverage.survey(upstream, slot, slot + 1))
        what = f"to run for {spans.when(job, time if slot is None else slot)}"
    if mark is None or mark.standing in ("completed", "waived", "outside"):
        return None
    if job.schedule and mark.standing in ("skipped", "off"):
        reason = f"{name} was skipped at {spans.when(job, mark.start)}. {mark.reason}"
        return Obstacle(reason, mark.standing)
    if mark.standing not in UNDER_WAY:
        gap = f"which has a gap at {spans.when(job, mark.start)}: {mark.reason}"
        return Obstacle(f"It waits for {name}, {gap}", "failed")
    if stop := head.stopped or (head.pause and head.pause.reason):
        return Obstacle(f"It waits for {name}, which is not running. {stop}", "cancelled")
    return Obstacle(f"It waits for {name} {what}.")


def receive(desk: Desk, signals: list[Key]) -> None:
    """A signal with a need is from a follower. One without says that a wait may be over."""
    for item in filter(None, desk.draft.items(signals)):
        desk.draft.guard(item.key, item)
        desk.draft.delete(item.key)
        sender, need = decode(item, tuple[str, Need | None])
        if need:
            desk.head.waiters[sender] = need
        elif (lane := desk.head.lanes.get(sender)) and lane.block:
            lane.block.recheck = desk.now


def release(desk: Desk) -> bool:
    """Signal the waiters that need wait no longer. False if there was no room for them all."""
    head = desk.head
    for waiter, need in [*head.waiters.items()]:
        found = obstacle(desk, head.name, need)
        if found is None or found.standing in ("skipped", "off"):
            if not desk.draft.fits(3):
                return False
            del head.waiters[waiter]
            follower, lane = waiter.split("#")
            _signal(desk, follower, lane, None)
    return True


def _give_way(desk: Desk, name: str, span: Span, other: str, need: Need, found: Obstacle) -> None:
    job, lane, upstream = desk.job, desk.head.lanes[name], desk.upstream[other]
    # A schedule's failed slot holds up only the slot that needs it, until the next comes.
    passing = bool(job.schedule and upstream and upstream.head.trigger == "schedule")
    next_slot = span[1] + spans.jitter(job)
    superseded = passing and found.standing == "failed" and next_slot <= desk.now
    if found.standing in ("skipped", "off") or (superseded and spans.first(job, span[1])):
        standing: Standing = "off" if found.standing == "off" else "skipped"
        slots.skip_one(desk, name, span, found.reason, standing)
        return
    recheck: int | None = desk.now + RECHECK
    if found.standing != "waiting":
        recheck = next_slot if passing and next_slot > desk.now else None
        if name == LIVE:
            advice = f"See what is missing: antline verify {other}"
            alerts.raise_alarm(desk, "blocked", "blocked", f"{found.reason}\n{advice}")
    if upstream is None or upstream.head.version is None:
        recheck = desk.now + RECHECK_ABSENT
    lane.block = Block(found.reason, recheck)
    _signal(desk, other, f"{desk.head.name}#{name}", need)


def _signal(desk: Desk, job: str, sender: str, need: Need | None) -> None:
    key = keys.signals(desk.head.app, job), sender
    desk.draft.put(key, (sender, need), line=lines.CHORE, due=desk.now)
