"""Is anything wrong? Answered from the heads alone, so history of any length costs nothing."""

from bisect import insort
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from antline.engine import coverage, filing, keys
from antline.engine.desk import Desk
from antline.engine.records import Head
from antline.ledger.draft import decode
from antline.ledger.mode import Freeze, Mode
from antline.operations import pages, proof, reports
from antline.operations.pages import Page
from antline.operations.scope import Scope
from antline.operations.views import JobView

Trouble = Literal["error", "stopped", "failing", "gap", "overdue", "late"]
TROUBLES: tuple[Trouble, ...] = ("error", "stopped", "failing", "gap", "overdue", "late")
"""The gravest first."""
SHOWN = 8
MOST_CONCERNS = 20
PATIENCE = 60_000
"""How long past its grace a task may wait for a worker before that is trouble."""


class Condition(NamedTuple):
    trouble: Trouble | None
    lag: int
    """How long the job's oldest unfinished live work has waited."""


class Concern(NamedTuple):
    job: JobView
    trouble: Trouble
    since: int | None
    detail: str


class Overview(NamedTuple):
    counts: Counter[str]
    """Of `jobs`, those `paused` and `troubled`, and tasks `failed`, `running`, `waiting`."""
    freeze: Freeze | None
    concerns: list[Concern]
    busy: list[JobView]
    upcoming: list[JobView]


def survey(scope: Scope) -> Overview:
    """One pass that keeps few heads: with thousands held, garbage collection takes over."""
    draft, grace = scope.ledger.read(), scope.ledger.backend.grace
    now, counts = draft.now, Counter[str]()
    troubled: list[tuple[Trouble, Head]] = []
    coming: list[Head] = []
    busy: list[Head] = []
    for head in scope.jobs():
        if head.retired:
            continue
        counts["jobs"] += 1
        counts["failed"] += head.failed
        counts["waiting"] += head.waiting
        if kind := trouble(head, now, grace):
            counts["troubled"] += 1
            insort(troubled, (kind, head), key=lambda each: TROUBLES.index(each[0]))
            del troubled[MOST_CONCERNS:]
        if head.leases or len(head.lanes) > 2:
            counts["running"] += len(head.leases)
            busy = [*busy, head][:SHOWN]
        if head.is_paused(now):
            counts["paused"] += 1
        elif (head.next or 0) > now:
            insort(coming, head, key=attrgetter("next"))
            del coming[SHOWN:]
    return Overview(
        counts,
        Mode.read(draft).of(scope.app),
        [concern(Desk(draft, head), kind) for kind, head in troubled],
        [reports.job_view(head, now) for head in busy],
        [reports.job_view(head, now) for head in coming],
    )


def troubled_page(scope: Scope, search: str, cursor: str | None) -> Page[JobView]:
    """The jobs that need attention, by name."""
    draft, grace, part = scope.ledger.read(), scope.ledger.backend.grace, search.strip().lower()

    def view(head: Head) -> JobView | None:
        is_wanted = part in head.name.lower() and trouble(head, draft.now, grace)
        return reports.job_view(head, draft.now) if is_wanted and not head.reminder else None

    items = pages.after(draft, keys.heads(scope.app), cursor)
    return pages.cut(((item.sort, view(decode(item, Head))) for item in items), pages.LIMIT)


def conditions(scope: Scope, names: Sequence[str]) -> dict[str, Condition]:
    draft, grace = scope.ledger.read(), scope.ledger.backend.grace
    items = draft.items([keys.head(scope.app, name) for name in names])
    heads = (decode(item, Head) for item in items if item)
    return {head.name: condition(head, draft.now, grace) for head in heads}


def trouble(head: Head, now: int, grace: int) -> Trouble | None:
    health = head.health
    if head.error or head.retired:
        return "error" if head.error else None
    if head.pause and head.pause.lasts(now):
        return "stopped" if head.pause.by_errors else None  # A person's pause is no news.
    if health.failures and head.failed:
        return "failing"
    if head.first_gap is not None and head.trigger == "window":
        return "gap"
    if "overdue" in health.alarms:
        return "overdue"
    waits_since = _waits_since(head)
    if waits_since is not None and max(waits_since, head.claimed) + grace + PATIENCE < now:
        is_excused = head.freeze or (head.hold and head.hold.lasts(now))
        is_served = any(lease.until > now for lease in head.leases.values())
        return None if is_excused or is_served or head.live.block else "late"
    return None


def concern(desk: Desk, kind: Trouble) -> Concern:
    head = desk.head
    since, detail = None, head.error or ""
    if kind == "stopped" and head.pause:
        since, detail = head.pause.since, head.pause.reason
    elif kind == "failing":
        failure = next((failure for _, failure in filing.failures(desk)), None)
        run = f"{head.health.failures:,} tasks in a row" if head.health.failures > 1 else ""
        since = head.health.failed_at
        detail = f"{run or 'Its last task'} failed{f': {failure.error}' if failure else '.'}"
    elif kind == "gap" and head.first_gap is not None:
        mark = next(coverage.survey(desk, head.first_gap, head.first_gap + 1))
        verb = proof.VERBS.get(mark.standing, "is open")
        since, detail = head.first_gap, f"A window {verb}: {mark.reason}"
    elif kind == "overdue":
        since, detail = head.health.completed_at, "Nothing has completed as soon as `expect` asks."
    elif kind == "late":
        since, detail = _waits_since(head), "It is due, and no worker has taken it."
    return Concern(reports.job_view(head, desk.now), kind, since, detail)


def condition(head: Head, now: int, grace: int) -> Condition:
    since = head.first_gap if head.trigger == "window" else None
    lag = now - min(since or now, head.next or now, head.inbox or now)
    is_idle = head.stopped or (head.trigger == "schedule" and head.is_paused(now))
    return Condition(trouble(head, now, grace), 0 if is_idle or lag <= grace else lag)


def _waits_since(head: Head) -> int | None:
    """Its next slot or window; with neither, whatever else put it in a line."""
    planned = head.offer or head.due
    return planned[0] if planned and head.next is None else head.next
