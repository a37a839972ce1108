"""What a reminder's job does that others do not: its notice, its expiry, and its own end.

The words are read from the head in the commit that records the task, so a task that was in flight
during an amendment cannot post the old ones. At most one notice of a reminder waits in the outbox.
"""

from itertools import chain

from antline.chat import outbox
from antline.engine import filing, keys, spans
from antline.engine.desk import Desk
from antline.engine.records import Posting, Reminder, Task
from antline.ledger.notice import Notice
from antline.timing.instants import DAY, MINUTE, SECOND, show

LATE = 15 * MINUTE
KEEP = 7 * DAY
EXPIRED = "It expired: it could not be posted within 15 minutes."


def ring(event: object, context: object) -> None:
    """The handler. Stored reminders name it, so it must stay at this path."""


def on_task(desk: Desk, reminder: Reminder, task: Task) -> None:
    if reminder.posting and not outbox.supersede(desk.draft, *reminder.posting.notice):
        _let_go(reminder)
    if _is_late(desk, task.time):
        task.status = "skipped"
        task.reason = f"{EXPIRED} No worker ran it until {spans.when(desk.job, _minute(desk.now))}."
    _post(desk, reminder, task)


def review(desk: Desk, reminder: Reminder) -> None:
    """Retire the waiting notice if it is no longer true, and prepare the one that is."""
    if (posting := reminder.posting) is None:
        return
    (view,) = outbox.deliveries(desk.draft, [posting.notice])
    if view is None or view["state"] not in ("prepared", "starting", "superseded"):
        _let_go(reminder)
        return
    is_void = desk.head.retired or posting.slot < reminder.untold
    expires = not posting.expired and _is_late(desk, posting.slot)
    if not (is_void or expires or posting.revision != reminder.revision):
        return
    if not outbox.supersede(desk.draft, *posting.notice):
        if view["state"] == "prepared":  # A part of it has been posted, and the rest follows.
            _let_go(reminder)
        else:  # The request under way may yet come back unsent.
            posting.review_at = desk.now + SECOND
        return
    reminder.posting = None
    task = desk.tasks([posting.task]).get(posting.task)
    if task and not is_void:
        _post(desk, reminder, task)
        if expires:
            trouble = view["reason"] or "Nothing was sending."
            task.status, task.reason = "skipped", f"{EXPIRED} It waited in the outbox. {trouble}"
            filing.file(desk, task)
        else:
            desk.store(task, desk.now + KEEP)


def catch_up(desk: Desk, reminder: Reminder) -> None:
    review_at = reminder.posting.review_at if reminder.posting else None
    if review_at is not None and review_at <= desk.now and desk.has_room():
        review(desk, reminder)


def chores(desk: Desk, reminder: Reminder) -> list[int | None]:
    return [reminder.posting.review_at if reminder.posting else None, _forget_at(desk, reminder)]


def forget(desk: Desk, reminder: Reminder) -> bool:
    """Delete a reminder that has long been over, and say whether it is gone."""
    head, draft = desk.head, desk.draft
    if (time := _forget_at(desk, reminder)) is None or time > desk.now:
        return False
    kept = (keys.marks, keys.failures, keys.tasks)
    for item in chain.from_iterable(draft.scan(each(head.app, head.name)) for each in kept):
        if not draft.fits(5):
            return False
        draft.delete(item.key)
    for key in (keys.head, keys.definition, keys.failing):
        draft.delete(key(head.app, head.name))
    return True


def is_over(desk: Desk) -> bool:
    head = desk.head
    return not (head.next or head.leases or head.waiting)


def _forget_at(desk: Desk, reminder: Reminder) -> int | None:
    health = desk.head.health
    latest = max(reminder.request.at, health.completed_at, health.failed_at)
    return latest + KEEP if is_over(desk) else None


def _post(desk: Desk, reminder: Reminder, task: Task) -> None:
    head, now, expired = desk.head, desk.now, _is_late(desk, task.time)
    (channel,) = desk.job.channels
    notice = Notice(
        outbox.new_id(now), channel, "Reminder expired" if expired else "Reminder",
        _text(desk, reminder, task.time), now, head.app, head.name, task.id, reminder.person,
    )  # fmt: skip
    notice.stale_at = None if expired else task.time + LATE + 1
    outbox.prepare(desk.draft, notice)
    task.digest, task.notices = reminder.text, [*task.notices[-49:], (channel, notice.id)]
    reminder.posting = Posting(
        (channel, notice.id), task.id, task.time, reminder.revision, expired, notice.stale_at
    )


def _text(desk: Desk, reminder: Reminder, slot: int) -> str:
    job, request = desk.job, reminder.request
    lines = [reminder.text, ""]
    if _is_late(desk, slot):
        lines.append(f"It was due at {spans.when(job, slot)}. {EXPIRED}")
        lines.append(f"To see why: antline why {job.name} now")
    else:
        lines.append(f"Due at {spans.when(job, slot)}.")
    if (missed := spans.count(job, reminder.untold, slot)) and (
        first := spans.first(job, reminder.untold)
    ):
        times = "once, at" if missed == 1 else f"{missed:,} times, from"
        lines.append(f"Before that it was missed {times} {show(first[0], job.zone)}.")
    verb = "Set" if reminder.revision == 1 else "Amended"
    quote = f': "{request.words}"' if request.words else "."
    lines.append(f"{verb} by {request.name} at {show(_minute(request.at), job.zone)}{quote}")
    if spans.first(job, slot + 1):
        lines.append(f"To stop it: antline remind cancel {job.name}")
    return "\n".join(lines)


def _let_go(reminder: Reminder) -> None:
    """The notice has left, and from here on the outbox answers for it."""
    assert reminder.posting
    reminder.untold = max(reminder.untold, reminder.posting.slot + 1)
    reminder.posting = None


def _is_late(desk: Desk, slot: int) -> bool:
    return desk.now > slot + LATE


def _minute(time: int) -> int:
    return time - time % MINUTE
