"""The programs that work for an app: each `antline up`, and each remote agent.

Lambda's workers live for one invocation, and are not listed.
"""

from dataclasses import replace
from typing import Literal

from msgspec import Struct
from typing_extensions import TypedDict

from antline.engine import keys
from antline.errors import NotFound
from antline.ledger import Draft
from antline.ledger.draft import decode
from antline.operations.scope import Scope
from antline.timing.instants import iso_second

WRITE_EVERY = 10_000
OFFLINE_AFTER = 45_000
KEEP = 7 * 86_400_000


class Presence(Struct, omit_defaults=True):
    """What a worker says of itself."""

    name: str
    kind: Literal["up", "agent"]
    labels: tuple[str, ...] = ()
    running: int = 0
    completed: int = 0
    failed: int = 0
    gone: bool = False


class Registration(Struct):
    presence: Presence
    started: int
    seen: int
    draining: bool = False


class WorkerView(TypedDict):
    name: str
    kind: str
    labels: list[str]
    online: bool
    draining: bool
    started_at: str
    seen_at: str
    running: int
    completed: int
    failed: int


def check_in(scope: Scope, presence: Presence) -> bool:
    """Record a sign of life, now and then. True if the worker is to finish its tasks and exit."""
    key = keys.workers(scope.app), presence.name

    def decide(draft: Draft) -> bool:
        old = draft.get(key, Registration, guard=True)
        if old is None or old.presence.gone:
            old = Registration(presence, draft.now, 0)
        if presence.gone or draft.now - old.seen >= WRITE_EVERY:
            new = Registration(presence, old.started, draft.now, old.draining)
            draft.put(key, new, expires=draft.now + KEEP)
        return old.draining

    return scope.ledger.change_all([decide])[0]


def listing(scope: Scope) -> list[WorkerView]:
    """Those that are online first."""
    draft = scope.ledger.read()
    found = (decode(item, Registration) for item in draft.scan(keys.workers(scope.app), page=200))
    views = [_view(each, draft.now) for each in sorted(found, key=lambda each: -each.seen)]
    return sorted(views, key=lambda view: not view["online"])


def is_attended(scope: Scope) -> bool:
    """Whether anything is there to run this app's tasks. An `up`, or Lambda, runs every app's."""
    draft = scope.ledger.read()
    backend, age = scope.ledger.backend, draft.now - (draft.get(keys.TICK, int) or 0)
    if backend.stage != "local" and age < backend.grace:
        return True
    return any(
        view["online"] and (view["kind"] == "up" or app == scope.app)
        for app in {scope.app, "default", *(item.sort for item in draft.scan(keys.APPS))}
        for view in listing(replace(scope, app=app))
    )


def drain(scope: Scope, name: str) -> WorkerView:
    """Have a worker take no more work, finish what it holds, and exit."""
    key = keys.workers(scope.app), name[:200] or "?"

    def decide(draft: Draft) -> WorkerView:
        registration = draft.get(key, Registration, guard=True)
        if registration is None:
            raise NotFound(f"There is no worker {name!r}. `antline workers` lists them.")
        if registration.presence.kind != "agent":
            scope.require_admin("drain a shared worker")
        registration.draining = True
        draft.put(key, registration, expires=draft.now + KEEP)
        scope.audit(draft, f"drain worker {name}")
        return _view(registration, draft.now)

    return scope.ledger.change(decide)


def _view(registration: Registration, now: int) -> WorkerView:
    presence = registration.presence
    online = not presence.gone and now - registration.seen < OFFLINE_AFTER
    return WorkerView(
        name=presence.name,
        kind=presence.kind,
        labels=[*presence.labels],
        online=online,
        draining=online and registration.draining,
        started_at=iso_second(registration.started),
        seen_at=iso_second(registration.seen),
        running=presence.running if online else 0,
        completed=presence.completed,
        failed=presence.failed,
    )
