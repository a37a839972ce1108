"""Freezing a ledger or one app, waiting for it to come to rest, and saying how it stands.

The mode is one item, but a claim looks only at its job's head. So a freeze is stamped on every
head before it is acknowledged, and one that was interrupted is finished by repeating it.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Literal, cast

from typing_extensions import TypedDict

from antline.backends.ports import LAST
from antline.chat import entry as entries
from antline.chat import permit
from antline.engine import agenda, keys, spans
from antline.engine.desk import Desk
from antline.engine.dispatcher import Dispatcher
from antline.engine.records import BY_HAND, Head
from antline.errors import Refused
from antline.ledger import Draft
from antline.ledger.draft import decode
from antline.ledger.ledger import PATIENCE_SECONDS
from antline.ledger.mode import MODE, Freeze, Mode
from antline.operations import apps, workers
from antline.operations.scope import Scope
from antline.operations.workers import WorkerView
from antline.timing.instants import find_zone, iso_second, parse_time

AT_ONCE = 200
MOST_LISTED = 100
LOOK_SECONDS = 0.2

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


class Drained(TypedDict):
    drained: bool
    mode: ModeName
    left: list[Leftover]
    """The first hundred things that are still to finish."""
    unknown: list[Leftover]
    """Notifications that no waiting will settle."""


def freeze(scope: Scope, intake: bool = False, whole: bool = False) -> Status:
    """Once this returns, no claim or send begins; with `intake`, only none for new work."""
    _set(scope, "intake" if intake else "frozen", whole)
    return status(scope, whole)


def unfreeze(scope: Scope, whole: bool = False) -> Status:
    """Lifting the ledger's freeze leaves those of single apps."""
    _set(scope, "open", whole)
    return status(scope, whole)


def status(scope: Scope, whole: bool = False) -> Status:
    ledger, scopes = scope.ledger, _scopes(scope, whole)
    identity, draft = ledger.confirm(), ledger.read()
    mode = Mode.read(draft)
    held = mode.whole if whole else mode.of(scope.app)
    counts = Counter[str](
        each["kind"] for each in _notifications(draft, None if whole else scope.app)
    )
    for each in scopes:
        freeze = mode.of(each.app)
        for head in each.heads():
            counts["jobs"] += 1
            counts["out of step"] += head.freeze != freeze
            _count_backlog(draft, head, counts)
    crew = [worker for each in scopes for worker in workers.listing(each)]
    # A long-lived worker reads the due lines itself, so its signs of life are its ticks.
    ticks = [parse_time(w["seen_at"], find_zone("UTC")) for w in crew if w["kind"] == "up"]
    tick = max(filter(None, [draft.get(keys.TICK, int), *ticks]), default=None)
    return Status(
        store=ledger.backend.name if not scope.tenant else "",
        id=identity.id,
        format=identity.format,
        app=None if whole else scope.app,
        mode=_name(held),
        since=iso_second(held.since) if held else None,
        by=held.by if held else None,
        frozen_apps={
            app: _name(each) for app, each in mode.apps.items() if whole or app == scope.app
        },
        jobs=counts["jobs"],
        out_of_step=counts["out of step"],
        last_tick=None if tick is None else iso_second(tick),
        tick_age=None if tick is None else max(0, draft.now - tick) / 1000,
        backlog=cast(Backlog, {kind: counts[kind] for kind in Backlog.__annotations__}),
        workers=crew,
    )


def drain(scope: Scope, whole: bool = False, patience: float = 0) -> Drained:
    """Wait up to `patience` seconds for the work that the mode lets finish, and list the rest."""
    deadline = time.monotonic() + patience
    while True:
        _tidy(scope)
        scopes, draft = _scopes(scope, whole), scope.ledger.read()
        mode = Mode.read(draft)
        # Tasks first: one that ends leaves its notification in the same commit.
        left = [each for one in scopes for head in one.heads() for each in _work(draft, head)]
        notices = [*_notifications(draft, None if whole else scope.app)]
        left += [
            each
            for each in notices
            if each["kind"] == "starting"
            or (each["kind"] == "prepared" and not mode.stops(each["app"]))
        ]
        if not left or time.monotonic() >= deadline:
            break
        time.sleep(LOOK_SECONDS)
    _tidy(scope)
    return Drained(
        drained=not left,
        mode=_name(mode.whole if whole else mode.of(scope.app)),
        left=left[:MOST_LISTED],
        unknown=[each for each in notices if each["kind"] == "unknown"][:MOST_LISTED],
    )


def _set(scope: Scope, wanted: ModeName, whole: bool) -> None:
    def decide(draft: Draft) -> Mode:
        mode = Mode.read(draft, guard=True)
        old = mode.whole if whole else mode.apps.get(scope.app)
        if wanted == "open" and mode.whole and not whole and not old:
            raise Refused("The whole ledger is frozen. To lift that: antline unfreeze")
        if _name(old) == wanted:
            return mode
        if old and old.by != scope.actor:
            scope.require_admin("change a freeze that it did not set")
        since = old.since if old else draft.now
        new = None if wanted == "open" else Freeze(since, scope.actor, wanted == "intake")
        if whole:
            mode.whole = new
        elif new:
            mode.apps[scope.app] = new
        else:
            del mode.apps[scope.app]
        draft.put(MODE, mode)
        verb = {"open": "unfreeze", "intake": "freeze intake of", "frozen": "freeze"}[wanted]
        scope.audit(draft, f"{verb} the {'ledger' if whole else 'app'}")
        return mode

    ledger = scope.ledger
    if whole:
        scope.require_admin("freeze or unfreeze the whole ledger")
    mode = ledger.change(decide)
    for each in _scopes(scope, whole):
        behind = (head.name for head in each.heads() if head.freeze != mode.of(head.app))
        while stamps := [partial(_stamp, each, name) for name in islice(behind, AT_ONCE)]:
            ledger.change_all(stamps, PATIENCE_SECONDS)
    for channel in entries.channels_on(ledger.read(), entries.WAITING):
        ledger.change(partial(permit.line_up, channel=channel))


def _stamp(scope: Scope, job: str, draft: Draft) -> None:
    """Give a head the mode as it is now, so that of two operators the later has the last word."""
    grace = scope.ledger.backend.grace
    if desk := Desk.open(draft, scope.app, job):
        if freeze := Mode.read(draft, guard=True).of(scope.app):
            desk.head.freeze = freeze
        elif desk.head.freeze:
            agenda.thaw(desk, grace)
        agenda.save(desk, grace)


def _tidy(scope: Scope) -> None:
    """Do the chores that no worker may be left to do, such as taking back a dead one's leases."""
    ledger = scope.ledger
    chores = Dispatcher.for_lane(ledger, BY_HAND, scope.app, [])
    for _ in range(MOST_LISTED):
        if chores.exchange([], 0).idle:
            break
    for channel in entries.channels_on(ledger.read(), entries.WAITING):
        ledger.change(partial(permit.lapse, channel=channel))


def _scopes(scope: Scope, whole: bool) -> list[Scope]:
    if not whole:
        return [scope]
    scope.require_admin("see the whole ledger")
    return [replace(scope, app=app) for app in sorted({scope.app, *apps.names(scope.ledger)})]


def _name(freeze: Freeze | None) -> ModeName:
    return "open" if freeze is None else "intake" if freeze.intake else "frozen"


def _count_backlog(draft: Draft, head: Head, counts: Counter[str]) -> None:
    for lease in head.leases.values():
        counts["running"] += len(lease.tasks)
    for lane in head.lanes.values():
        counts["waiting"] += lane.waiting
        counts["backfills"] += lane.backfill is not None
    counts["topics"] += _has_messages(draft, head)
    is_due = head.next is not None and head.next <= draft.now and not head.stopped
    if is_due and head.live.cursor is not None and not (head.pause and head.trigger == "schedule"):
        job = Desk(draft, head).job
        counts["due"] += spans.count(job, head.live.cursor, spans.horizon(job, draft.now))


def _has_messages(draft: Draft, head: Head) -> bool:
    if head.trigger != "topic":
        return False
    packets = keys.packets(head.app, head.timing)
    return any(draft.scan(packets, high=keys.stamp(draft.now) + LAST, page=1))


def _work(draft: Draft, head: Head) -> Iterator[Leftover]:
    """What is running, and what will run without anything new being accepted."""
    about = partial(Leftover, app=head.app, job=head.name)
    for lease in head.leases.values():
        yield from (about(kind="running", id=id) for id in lease.tasks)
    if head.stopped or head.is_frozen:
        return
    for name, lane in head.lanes.items():
        if head.pause and name != BY_HAND:
            continue
        if lane.backfill:
            yield about(kind="backfill", id=name)
        elif lane.waiting:
            yield about(kind="waiting", id=None)
    if not head.pause and _has_messages(draft, head):
        yield about(kind="messages", id=None)


def _notifications(draft: Draft, app: str | None) -> Iterator[Leftover]:
    for shelf in (entries.WAITING, entries.STUCK):
        for item in draft.scan(shelf, page=200):
            entry = decode(item, entries.Entry)
            notice = entry.notice
            if entry.state in ("prepared", "starting", "unknown") and app in (None, notice.app):
                yield Leftover(kind=entry.state, app=notice.app, job=notice.job, id=notice.id)
