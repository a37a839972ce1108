"""How a ledger or one app stands: its mode, its backlog and its workers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, cast

from typing_extensions import TypedDict

from antline.backends.ports import LAST
from antline.chat import entry as entries
from antline.engine import keys, spans
from antline.engine.desk import Desk
from antline.engine.records import Head
from antline.ledger import Draft
from antline.ledger.draft import decode
from antline.ledger.mode import Freeze, Mode
from antline.operations import apps, workers
from antline.operations.scope import Scope
from antline.operations.workers import WorkerView
from antline.timing.instants import from_iso, iso_second

ModeName = Literal["open", "intake", "frozen"]


class Backlog(TypedDict):
    running: int
    """Tasks in a lease."""
    waiting: int
    """Stored tasks that have yet to run: retries, and runs by hand."""
    due: int
    """Slots and windows that have fallen due, and have no task yet."""
    backfills: int
    topics: int
    """Those with messages that are due, and have no task yet."""
    prepared: int
    starting: int
    unknown: int
    """This and the two before it count notifications."""


class Status(TypedDict):
    store: str
    id: str
    format: int
    app: str | None
    """None if this is about the whole ledger."""
    mode: ModeName
    since: str | None
    by: str | None
    frozen_apps: dict[str, ModeName]
    """Those with a freeze of their own."""
    jobs: int
    out_of_step: int
    """Jobs that an interrupted freeze or unfreeze has not reached."""
    last_tick: str | None
    tick_age: float | None
    """In seconds."""
    backlog: Backlog
    workers: list[WorkerView]


class Leftover(TypedDict):
    kind: Literal["running", "waiting", "messages", "backfill", "starting", "prepared", "unknown"]
    app: str
    job: str | None
    id: str | None
    """Of the task, the backfill or the notification."""


def status(scope: Scope, whole: bool = False) -> Status:
    ledger, scopes = scope.ledger, scopes_of(scope, whole)
    identity, draft = ledger.confirm(), ledger.read()
    mode = Mode.read(draft)
    held = mode.whole if whole else mode.of(scope.app)
    counts = Counter[str](
        each["kind"] for each in open_notices(draft, None if whole else scope.app)
    )
    for each in scopes:
        freeze = mode.of(each.app)
        for head in each.heads():
            counts["jobs"] += 1
            counts["out of step"] += head.freeze != freeze
            _count_backlog(draft, head, counts)
    crew = [worker for each in scopes for worker in workers.listing(each)]
    # A long-lived worker reads the due lines itself, so its signs of life are its ticks.
    ticks = [from_iso(w["seen_at"]) for w in crew if w["kind"] == "up"]
    tick = max(filter(None, [draft.get(keys.TICK, int), *ticks]), default=None)
    return Status(
        store=ledger.backend.name if not scope.tenant else "",
        id=identity.id,
        format=identity.format,
        app=None if whole else scope.app,
        mode=mode_name(held),
        since=iso_second(held.since) if held else None,
        by=held.by if held else None,
        frozen_apps={
            app: mode_name(each) for app, each in mode.apps.items() if whole or app == scope.app
        },
        jobs=counts["jobs"],
        out_of_step=counts["out of step"],
        last_tick=None if tick is None else iso_second(tick),
        tick_age=None if tick is None else max(0, draft.now - tick) / 1000,
        backlog=cast(Backlog, {kind: counts[kind] for kind in Backlog.__annotations__}),
        workers=crew,
    )


def scopes_of(scope: Scope, whole: bool) -> list[Scope]:
    if not whole:
        return [scope]
    scope.require_admin("see the whole ledger")
    return [replace(scope, app=app) for app in sorted({scope.app, *apps.names(scope.ledger)})]


def mode_name(freeze: Freeze | None) -> ModeName:
    return "open" if freeze is None else "intake" if freeze.intake else "frozen"


def open_notices(draft: Draft, app: str | None) -> Iterator[Leftover]:
    for shelf in (entries.WAITING, entries.STUCK):
        for item in draft.scan(shelf, page=200):
            entry = decode(item, entries.Entry)
            notice = entry.notice
            if entry.state in ("prepared", "starting", "unknown") and app in (None, notice.app):
                yield Leftover(kind=entry.state, app=notice.app, job=notice.job, id=notice.id)


def has_messages(draft: Draft, head: Head) -> bool:
    if head.trigger != "topic":
        return False
    packets = keys.packets(head.app, head.timing)
    return any(draft.scan(packets, high=keys.stamp(draft.now) + LAST, page=1))


def _count_backlog(draft: Draft, head: Head, counts: Counter[str]) -> None:
    for lease in head.leases.values():
        counts["running"] += len(lease.tasks)
    for lane in head.lanes.values():
        counts["waiting"] += lane.waiting
        counts["backfills"] += lane.backfill is not None
    counts["topics"] += has_messages(draft, head)
    is_due = head.next is not None and head.next <= draft.now and not head.stopped
    if is_due and head.live.cursor is not None and not (head.pause and head.trigger == "schedule"):
        job = Desk(draft, head).job
        counts["due"] += spans.count(job, head.live.cursor, spans.horizon(job, draft.now))
