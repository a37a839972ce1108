"""Operations on reminders. Each is a job with no file, and its id is the job's name."""

import random
from collections.abc import Iterator
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from antline.engine import agenda, bell, filing, keys, queues
from antline.engine.desk import Desk
from antline.engine.records import Head, Reminder, Request
from antline.errors import Forbidden, Invalid, NotFound, Refused
from antline.ledger import Draft
from antline.ledger.draft import decode
from antline.operations import apps, definitions, reminder_times, reports
from antline.operations.scope import Scope
from antline.operations.views import State
from antline.spec.names import REMINDER_PREFIX, is_reminder
from antline.text import storable
from antline.timing.instants import (
    find_zone,
    from_iso,
    iso_second,
    local,
    show,
    tidy,
)

if TYPE_CHECKING:
    from antline.spec.settings import Settings

MAX_TEXT = 1_000
MAX_PERSON = 128
MAX_REMINDERS = 1_000
"""That have yet to end, in one app."""
_DIGITS, _LETTERS = "23456789", "bcdfghjkmnpqrstvwxz"  # No look-alikes, and no words.


class ReminderView(TypedDict):
    id: str
    text: str
    next: str | None
    revision: int
    state: State
    reason: str | None
    """Who paused or cancelled it."""
    schedule: str
    """As a job would have it. One that comes once is `at TIME`."""
    recurring: bool
    timezone: str
    channel: str
    person: str | None
    """Who is mentioned."""
    author: str
    changed_at: str


def listing(scope: Scope, *, ended: bool = False) -> list[ReminderView]:
    """Soonest first. Those that have ended are kept for a week."""
    draft = scope.ledger.read()
    views = (_view(head, draft.now) for head in _heads(draft, scope.app))
    wanted = (view for view in views if ended or view["state"] != "ended")
    return sorted(wanted, key=lambda view: (view["next"] is None, view["next"], view["id"]))


def get(scope: Scope, id: str) -> ReminderView:
    draft = scope.ledger.read()
    return _view(_open(scope, draft, id)[0].head, draft.now)


def add(
    scope: Scope,
    settings: "Settings",
    text: str,
    *,
    at: str | None = None,
    schedule: str | None = None,
    channel: str | None = None,
    person: str | None = None,
    request: Request | None = None,
) -> ReminderView:
    """`at` is a time as people say it; `schedule` is a job's, or a phrase that recurs.

    `request` is the chat message that asks for it. Times are read against that message's.
    """
    asked = request or _request(scope)
    text, person, channel = _text(text), _person(person), _channel(scope, settings, channel)
    zone = settings.zone
    timing = reminder_times.read(at, schedule, zone, asked.at)
    if len(listing(scope)) >= MAX_REMINDERS:
        raise Refused(f"There are {MAX_REMINDERS:,} reminders, which is the limit. Cancel some.")

    def decide(draft: Draft) -> ReminderView:
        apps.enrol(draft, scope.app)
        desk = definitions.open_or_create(draft, scope.app, _free_id(draft, scope.app))
        desk.head.reminder = Reminder(text, channel, asked.name, asked.who, asked, person)
        _define(desk, desk.head.reminder, timing, zone.key)
        return _save(scope, desk, "remind add")

    return scope.create(decide)


def amend(
    scope: Scope,
    settings: "Settings",
    id: str,
    text: str | None = None,
    *,
    at: str | None = None,
    schedule: str | None = None,
    channel: str | None = None,
    person: str | None = None,
    request: Request | None = None,
    owner: str | None = None,
) -> ReminderView:
    """Change what is given, and retire what is not yet sent. An empty `person` is nobody.

    With `owner`, only a reminder whose first request came from that sender may be changed.
    """
    if all(value is None for value in (text, at, schedule, channel, person)):
        raise Invalid("There is nothing to amend. Give a new text, time, channel or person.")
    asked, zone = request or _request(scope), settings.zone

    def decide(draft: Draft) -> ReminderView:
        desk, reminder = _open(scope, draft, id, owner)
        head = desk.head
        if head.retired:
            raise Refused(f"{head.name} cannot be amended. {head.retired} Add a new reminder.")
        timing = head.timing, head.timezone
        if at is not None or schedule is not None:
            is_for_today = reminder_times.is_for_today(desk)
            timing = reminder_times.read(at, schedule, zone, asked.at, not is_for_today), zone.key
        bell.review(desk, reminder)
        if timing != (head.timing, head.timezone):
            _cancel_tasks(desk, f"Moved to another time by {scope.actor}.")
        elif bell.is_over(desk) and not reminder.posting:
            raise Refused(f"{head.name} is over. To have it again, give it a new time.")
        reminder.text = reminder.text if text is None else _text(text)
        reminder.person = reminder.person if person is None else _person(person)
        if channel or scope.tenant:  # A tenant may not reword what goes to another's channel.
            reminder.channel = _channel(scope, settings, channel or reminder.channel)
        reminder.request, reminder.revision = asked, reminder.revision + 1
        _define(desk, reminder, *timing)
        bell.review(desk, reminder)
        return _save(scope, desk, "remind amend")

    return scope.ledger.change(decide)


def cancel(scope: Scope, id: str, *, owner: str | None = None) -> ReminderView:
    """End a reminder, and retire what is not yet sent."""

    def decide(draft: Draft) -> ReminderView:
        desk, reminder = _open(scope, draft, id, owner)
        if desk.head.retired:
            return _view(desk.head, draft.now)
        reason = f"Cancelled by {scope.actor}."
        _cancel_tasks(desk, reason)
        definitions.retire(desk, reason)
        reminder.request = _request(scope)
        bell.review(desk, reminder)
        return _save(scope, desk, "remind cancel")

    return scope.ledger.change(decide)


def in_words(view: ReminderView) -> str:
    """When it comes, for people."""
    from antline.timing.schedules import describe

    zone = find_zone(view["timezone"])
    if view["next"] is None:
        return view["reason"] or "It is over."
    moment = from_iso(view["next"])
    when = f"{local(moment, zone):%a} {show(moment, zone)} {zone.key}"
    return f"{describe(view['schedule'])}; next on {when}" if view["recurring"] else when


def _heads(draft: Draft, app: str) -> Iterator[Head]:
    # An id goes on with a digit, and the colon follows the digits.
    items = draft.scan(keys.heads(app), f"{REMINDER_PREFIX}0", f"{REMINDER_PREFIX}:", page=1_000)
    return (head for item in items if (head := decode(item, Head)).reminder)


def _open(scope: Scope, draft: Draft, id: str, owner: str | None = None) -> tuple[Desk, Reminder]:
    name = REMINDER_PREFIX + tidy(id).lower().removeprefix(REMINDER_PREFIX)
    desk = Desk.open(draft, scope.app, name) if is_reminder(name) else None
    if desk is None or (reminder := desk.head.reminder) is None:
        raise NotFound(f"There is no reminder {id[:60]!r}. `antline remind list` names them.")
    if owner not in (None, reminder.owner):
        raise Forbidden(f"Only {reminder.author}, who set {name}, or an operator may change it.")
    return desk, reminder


def _free_id(draft: Draft, app: str) -> str:
    chance = random.SystemRandom()
    while True:
        tail = "".join(chance.choices(_DIGITS + _LETTERS, k=3))
        id = REMINDER_PREFIX + chance.choice(_DIGITS) + tail
        if Desk.open(draft, app, id) is None:
            return id


def _request(scope: Scope) -> Request:
    return Request(scope.actor, scope.actor, scope.ledger.clock.now())


def _text(text: str) -> str:
    text = storable(text).strip()
    if not text:
        raise Invalid("The reminder's text is empty. What should it say?")
    if len(text) > MAX_TEXT:
        raise Invalid(f"The reminder has {len(text):,} characters. Use at most {MAX_TEXT:,}.")
    return text


def _channel(scope: Scope, settings: "Settings", name: str | None) -> str:
    return apps.visible_settings(scope, settings).channel_name(name)


def _person(person: str | None) -> str | None:
    person = tidy(person or "").removeprefix("@")
    if len(person) > MAX_PERSON or not person.isprintable():
        raise Invalid(f"Name the person by their id in chat, of at most {MAX_PERSON} characters.")
    return person or None


def _define(desk: Desk, reminder: Reminder, schedule: str, timezone: str) -> None:
    """None of the settings' `defaults` apply: quiet hours or days off would hold it back."""
    from antline.spec.job import Job

    head = desk.head
    is_new_time = (head.timing, head.timezone) != (schedule, timezone)
    job = Job.model_validate(
        {
            "name": head.name,
            "schedule": schedule,
            "timezone": timezone,
            "handler": f"{bell.__name__}.{bell.ring.__name__}",
            "timeout": "30s",
            "keep": f"{bell.KEEP}ms",
            "deliver": [reminder.channel],
        }
    )
    if is_new_time:
        reminder_times.check_slots(job, desk.now)
    definitions.define(desk, job)
    if is_new_time:
        reminder.untold = head.live.cursor or desk.now


def _cancel_tasks(desk: Desk, reason: str) -> None:
    """Take back the leases at once: a handler that does nothing need not be waited for."""
    head = desk.head
    tasks = [task for lease in head.leases.values() for task in desk.leased(lease, lease.tasks)]
    head.leases.clear()
    queued = [id for lane in head.lanes for _, id in queues.entries(desk, lane)]
    for task in desk.tasks(queued).values():
        filing.unfile(desk, task)
        tasks.append(task)
    for task in tasks:
        task.status, task.reason = "cancelled", reason
        filing.file(desk, task)


def _save(scope: Scope, desk: Desk, action: str) -> ReminderView:
    agenda.save(desk, scope.ledger.backend.grace)
    scope.audit(desk.draft, action, desk.head.name)
    return _view(desk.head, desk.now)


def _view(head: Head, now: int) -> ReminderView:
    job, reminder = reports.job_view(head, now), head.reminder
    assert reminder
    return ReminderView(
        id=head.name,
        text=reminder.text,
        next=job["next"],
        revision=reminder.revision,
        state=job["state"],
        reason=job["reason"],
        schedule=head.timing,
        recurring=not head.timing.startswith("at ") or ";" in head.timing,
        timezone=head.timezone,
        channel=reminder.channel,
        person=reminder.person,
        author=reminder.author,
        changed_at=iso_second(reminder.request.at),
    )
