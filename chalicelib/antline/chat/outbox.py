"""The outbox, as the engine and operators use it. Every function only reads and writes a draft."""

import heapq
import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from typing import TypedDict

from msgspec.structs import replace

from antline.backends.ports import LAST, Item
from antline.chat import entry as entries
from antline.chat.entry import SEPARATOR, SHELF, SHELVES, Entry, State
from antline.chat.head import Head, head_key
from antline.errors import Invalid, NotFound, Refused
from antline.ledger import Draft, lines
from antline.ledger.draft import decode
from antline.ledger.notice import Notice
from antline.text import key_part, storable, suggest
from antline.timing.instants import iso_second

STATES = tuple(SHELF)
UNSETTLED = ("prepared", "starting", "failed", "unknown")

MAX_TITLE = 200
# JSON spends up to six bytes on a character, and an item holds 390,000.
MAX_TEXT = 50_000

_sequence = itertools.count()


class View(TypedDict):
    id: str
    channel: str
    state: State
    title: str
    text: str
    """The whole message, title included."""
    reason: str | None
    app: str
    job: str | None
    task: str | None
    attempts: int
    receipt: str | None
    created_at: str
    started_at: str | None
    finished_at: str | None


def new_id(now: int) -> str:
    """Ordered by time, and within one process and millisecond by call."""
    return f"{now:011x}{next(_sequence) % 16**5:05x}{os.urandom(4).hex()}"


def prepare(draft: Draft, notice: Notice, deadline: int | None = None) -> None:
    """Put a notice in the outbox, with one write and no read.

    One with a deadline is sent by its own caller. A sender hears of it only at the deadline, to
    fail it if the caller died.
    """
    entry = Entry(within_limits(notice), deadline=deadline)
    draft.put(entry.key, entry, line=lines.CHAT, due=deadline or draft.now)


def within_limits(notice: Notice) -> Notice:
    title, text = notice.title, notice.text
    if len(title) > MAX_TITLE:
        title = title[: MAX_TITLE - 1] + "…"
    if len(text) > MAX_TEXT:
        text = text[:MAX_TEXT] + "\n… (shortened)"
    return replace(notice, title=storable(title), text=storable(text))


def deliveries(draft: Draft, refs: Sequence[tuple[str, str]]) -> list[View | None]:
    """What became of each (channel, id); None for one that has expired."""
    items = entries.find(draft, refs)
    return [_view(draft, decode(item, Entry)) if item else None for item in items]


def supersede(draft: Draft, channel: str, id: str) -> bool:
    """Retire a notice, unless sending it has begun."""
    (item,) = entries.find(draft, [(channel, id)])
    entry = item and entries.hold(draft, item)
    if entry and entry.state == "prepared" and not entry.parts:
        entries.move(draft, entry, "superseded")
    elif entry and entry.state == "starting" and entry.notice.stale_at:
        entry.notice.stale_at = None  # Should it come back unsent, nothing will take its place.
        entries.move(draft, entry, entry.state)
    return bool(entry and entry.state == "superseded")


def rows(
    draft: Draft,
    states: Collection[str] = (),
    channel: str | None = None,
    app: str | None = None,
    cursor: str | None = None,
) -> Iterator[tuple[str, View | None]]:
    """Newest first: the cursor after each entry that is read, and its view if it is wanted."""
    wanted = {_state(state) for state in states or STATES}
    last_id, _, last_channel = (key_part(cursor) or LAST).partition(".")
    runs = [
        draft.scan(shelf, name + SEPARATOR, name + SEPARATOR + last_id, reverse=True)
        for shelf in {SHELF[state] for state in wanted}
        for name in ([key_part(channel)] if channel else entries.channels_on(draft, shelf))
    ]
    for item in heapq.merge(*runs, key=_position, reverse=True):
        if (position := _position(item)) < (last_id, last_channel):
            entry = decode(item, Entry)
            is_wanted = entry.state in wanted and app in (None, entry.notice.app)
            yield ".".join(position), _view(draft, entry) if is_wanted else None


def settle(draft: Draft, id: str, outcome: str, *, app: str | None = None) -> View:
    """Record what a person found in the room, for a send whose outcome was unknown."""
    if outcome.strip().lower() not in ("delivered", "failed"):
        raise Invalid(f"Nothing is settled as {outcome[:40]!r}. Give delivered or failed.")
    state = _state(outcome)
    entry = _hold(draft, id, app)
    if entry.state == "unknown":
        entries.move(draft, entry, state, f"Settled by hand. {entry.reason}")
    elif entry.state != state:
        raise Refused(f"Notification {id} is {entry.state}. Only an unknown one is settled.")
    return _view(draft, entry)


def drop(draft: Draft, id: str, *, app: str | None = None) -> View:
    """Give up on a notification that waits, or dismiss one that failed."""
    entry = _hold(draft, id, app)
    if entry.state in ("prepared", "failed"):
        entries.move(draft, entry, "dropped", entry.reason)
    elif entry.state == "unknown":
        raise Refused(
            f"Notification {id} may have been posted. Look in the room, then run: "
            f"antline outbox settle {id} --as delivered|failed"
        )
    elif entry.state != "dropped":
        raise Refused(
            f"Notification {id} is {entry.state}. Only a prepared or failed one is dropped."
        )
    return _view(draft, entry)


def heading(notice: Notice) -> str:
    """What stands before the text: a job's digest has an empty line under its title."""
    return notice.title and notice.title + ("\n\n" if notice.job else "\n")


def _hold(draft: Draft, id: str, app: str | None) -> Entry:
    sort = key_part(id)
    for shelf in SHELVES:
        keys = [entries.key_of(shelf, name, sort) for name in entries.channels_on(draft, shelf)]
        for item in filter(None, draft.items(keys)):
            entry = entries.hold(draft, item)
            if app in (None, entry.notice.app):
                return entry
    raise NotFound(f"There is no notification {id!r}. List them with: antline outbox")


def _state(word: str) -> State:
    for state in STATES:
        if state == word.strip().lower():
            return state
    hint = suggest(word, STATES) or f" Give one of {', '.join(STATES)}."
    raise Invalid(f"A notification is never {word!r}.{hint}")


def _position(item: Item) -> tuple[str, str]:
    channel, _, id = item.sort.partition(SEPARATOR)
    return id, channel


def _view(draft: Draft, entry: Entry) -> View:
    notice, reason = entry.notice, entry.reason
    if entry.state == "prepared" and (head := draft.get(head_key(notice.channel), Head)):
        reason = reason or head.trouble
    return View(
        id=notice.id,
        channel=notice.channel,
        state=entry.state,
        title=notice.title,
        text=heading(notice) + notice.text,
        reason=reason,
        app=notice.app,
        job=notice.job,
        task=notice.task,
        attempts=entry.attempts,
        receipt=entry.receipt,
        created_at=iso_second(notice.created),
        started_at=None if entry.started is None else iso_second(entry.started),
        finished_at=None if entry.ended is None else iso_second(entry.ended),
    )
