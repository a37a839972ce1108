"""Freezing a ledger or one app, and waiting for it to come to rest.

The mode is one item, but a claim looks only at its job's head. So a freeze is stamped on every
head before it is acknowledged, and one that was interrupted is finished by repeating it.
"""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

from typing_extensions import TypedDict

from antline.chat import entry as entries
from antline.chat import permit
from antline.engine import agenda
from antline.engine.desk import Desk
from antline.engine.dispatcher import Dispatcher
from antline.engine.records import BY_HAND, Head
from antline.errors import Refused
from antline.ledger import Draft
from antline.ledger.ledger import PATIENCE_SECONDS
from antline.ledger.mode import MODE, Freeze, Mode
from antline.operations.scope import Scope
from antline.operations.status import (
    Leftover,
    ModeName,
    Status,
    has_messages,
    mode_name,
    open_notices,
    scopes_of,
    status,
)

AT_ONCE = 200
MOST_LISTED = 100
LOOK_SECONDS = 0.2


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


def drain(scope: Scope, whole: bool = False, patience: float = 0) -> Drained:
    """Wait up to `patience` seconds for the work that the mode lets finish, and list the rest."""
    deadline = time.monotonic() + patience
    while True:
        _tidy(scope)
        scopes, draft = scopes_of(scope, whole), scope.ledger.read()
        mode = Mode.read(draft)
        # Tasks first: one that ends leaves its notification in the same commit.
        left = [each for one in scopes for head in one.heads() for each in _work(draft, head)]
        notices = [*open_notices(draft, None if whole else scope.app)]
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
        mode=mode_name(mode.whole if whole else mode.of(scope.app)),
        left=left[:MOST_LISTED],
        unknown=[each for each in notices if each["kind"] == "unknown"][:MOST_LISTED],
    )


def _set(scope: Scope, wanted: ModeName, whole: bool) -> None:
    def decide(draft: Draft) -> Mode:
        mode = Mode.read(draft, guard=True)
        old = mode.whole if whole else mode.apps.get(scope.app)
        if wanted == "open" and mode.whole and not whole and not old:
            raise Refused("The whole ledger is frozen. To lift that: antline unfreeze")
        if mode_name(old) == wanted:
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
    for each in scopes_of(scope, whole):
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
    if not head.pause and has_messages(draft, head):
        yield about(kind="messages", id=None)
