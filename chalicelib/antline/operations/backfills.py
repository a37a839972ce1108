"""Backfills: a second cursor over the past, in a lane of its own."""

import os
from graphlib import TopologicalSorter

from typing_extensions import TypedDict

from antline.engine import agenda, coverage, spans
from antline.engine.claims import NOT_MISSING
from antline.engine.desk import Desk
from antline.engine.records import Backfill, Lane, Span
from antline.errors import Invalid, NotFound, Refused
from antline.ledger import Draft
from antline.operations import repairs
from antline.operations.scope import Scope
from antline.timing.instants import iso

MAX_BACKFILLS = 20
MAX_CONCURRENCY = 1_000


class Part(TypedDict):
    job: str
    start: str
    end: str
    tasks: int


class BackfillView(TypedDict):
    id: str | None
    """None for a dry run, or when there is nothing to do."""
    tasks: int
    jobs: list[Part]


def start(
    scope: Scope,
    job: str,
    start: str,
    end: str,
    *,
    missing: bool = False,
    downstream: bool = False,
    concurrency: int | None = None,
    dry_run: bool = False,
) -> BackfillView:
    if concurrency is not None and not 1 <= concurrency <= MAX_CONCURRENCY:
        raise Invalid(f"The concurrency is {concurrency}. Give 1 to {MAX_CONCURRENCY:,}.")
    first = scope.look(job)
    repairs.runnable(first)
    low, high = repairs.whole_span(first, start, end)
    if first.job.schedule:  # Its next slot would read as if it were meant too.
        high = min(high, first.moment(end))
    plan = {first.head.name: (first, (low, high))}
    if downstream:
        _add_followers(scope, plan)
    parts = [
        Part(job=name, start=iso(span[0]), end=iso(span[1]), tasks=_count(desk, span, missing))
        for name, (desk, span) in plan.items()
    ]
    total = sum(part["tasks"] for part in parts)
    if dry_run:
        return BackfillView(id=None, tasks=total, jobs=parts)
    id = os.urandom(4).hex()

    def decide(draft: Draft) -> BackfillView:
        if not total:
            return BackfillView(id=None, tasks=total, jobs=parts)
        for name, (_, (low, high)) in plan.items():
            desk = scope.look(name, draft)
            if len(desk.head.lanes) - 2 >= MAX_BACKFILLS or not desk.has_room():
                raise Refused(f"{name} has no room for another backfill. Wait, or cancel one.")
            desk.head.lanes[id] = Lane(
                low, backfill=Backfill(low, high, scope.actor, concurrency, missing)
            )
            agenda.save(desk, scope.ledger.backend.grace)
            scope.audit(draft, f"backfill {iso(low)} to {iso(high)}", name)
        return BackfillView(id=id, tasks=total, jobs=parts)

    return scope.create(decide)


def cancel(scope: Scope, job: str, id: str) -> list[str]:
    """Stop a backfill, in the jobs downstream too, and list its tasks that were cancelled."""
    name = scope.look(job).head.name
    holders = [head.name for head in scope.heads() if id in head.lanes and head.lanes[id].backfill]
    if name not in holders:
        raise NotFound(
            f"{name} has no backfill {id!r}. `antline list --json` shows those under way."
        )

    def stop(desk: Desk) -> None:
        if (lane := desk.head.lanes.get(id)) and lane.backfill:
            lane.cursor, lane.block = lane.backfill.end, None
            lane.backfill.cancelled = True

    reason = f"Its backfill was cancelled by {scope.actor}."
    cancelled = []
    # The job that was named goes last: the others would take its end as their signal to start.
    for holder in sorted(holders, key=lambda each: each == name):
        scope.edit(holder, f"cancel backfill {id}", stop)
        cancelled += repairs.cancel_where(scope, holder, reason, lambda task: task.lane == id)
    return cancelled


def _count(desk: Desk, span: Span, missing: bool) -> int:
    number = repairs.check_size(desk.job, span)
    if not missing:
        return number
    gaps = (mark for mark in coverage.survey(desk, *span) if mark.standing not in NOT_MISSING)
    return sum(spans.count(desk.job, gap.start, gap.end) for gap in gaps)


def _add_followers(scope: Scope, plan: dict[str, tuple[Desk, Span]]) -> None:
    draft = scope.ledger.read()
    desks = {
        head.name: Desk(draft, head) for head in scope.heads() if head.after and not head.stopped
    }
    order = TopologicalSorter({name: desk.head.after for name, desk in desks.items()})
    for desk in filter(None, map(desks.get, order.static_order())):
        sources = (plan[other] for other in desk.head.after if other in plan)
        if reached := [span for source in sources if (span := _affected(desk, *source))]:
            plan[desk.head.name] = desk, (min(reached)[0], max(span[1] for span in reached))


def _affected(follower: Desk, upstream: Desk, span: Span) -> Span | None:
    """The follower's tasks, among those already handed out, that came after the span's."""
    job, head = follower.job, follower.head
    if head.live.cursor is None:
        return None
    first, last = span[0] + 1, span[1]
    if upstream.job.schedule:
        first, last = spans.next_edge(upstream.job, span[0]), spans.edge(upstream.job, span[1] - 1)
    high = spans.next_edge(job, last)
    if job.window:
        first = spans.edge(job, first - 1)
    else:
        high = spans.next_edge(job, high + 1)
    low, high = max(first, head.origin), min(high, head.live.cursor)
    if first < head.origin and span[0] < upstream.head.origin:
        low = first  # The upstream backfill lies before its start, so this one may too.
    return (low, high) if low < high else None
