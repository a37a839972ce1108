"""Sending for a caller who waits for the answer: `antline send`, and the bridge's route."""

import hashlib
from collections.abc import Callable
from typing import Any, TypedDict

from msgspec import Struct, json

from antline.backends.ports import Key
from antline.chat import channels, outbox, permit
from antline.chat.entry import Entry, State
from antline.chat.message import compose
from antline.chat.outbox import View
from antline.chat.provider import Address
from antline.chat.sender import Sender
from antline.errors import Invalid
from antline.ledger import Draft
from antline.ledger.mode import admit
from antline.ledger.notice import Notice
from antline.spec.settings import Settings

PATIENCE = 10_000
"""How long a message may wait for its turn. A client of the bridge waits 15 s."""
LONGEST_REQUEST = 16_000
POLL = 50
KEEP_KEYS = 7 * 86_400_000

OnEntry = Callable[[Draft, Notice], None]
"""Adds to the commit that puts a notice in the outbox."""


class Ticket(Struct):
    """A call, as it is remembered under its idempotency key."""

    channel: str
    id: str
    deadline: int
    state: State | None = None
    """With `reason`, the first answer. The entry itself may be settled or dropped later."""
    reason: str | None = None


class Preview(TypedDict):
    channel: str
    type: str
    messages: list[Any]
    """The body of each request, without signatures."""


def send(
    sender: Sender,
    text: str,
    title: str | None = None,
    channel: str | None = None,
    key: str | None = None,
    *,
    app: str = "default",
    on_entry: OnEntry | None = None,
) -> View:
    """Post through the outbox, ahead of what waits there.

    The state is `delivered`, `failed` (and it will never be sent) or `unknown`.
    """
    ledger = sender.ledger
    notice = _notice(sender.settings, text, title, channel, ledger.clock.now(), app)
    digest = key and hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
    place = (f"outbox/keys/{app}", digest) if digest else None
    ticket = ledger.change(lambda draft: _enter(draft, notice, place, on_entry))
    if ticket.state is None:
        _see_through(sender, ticket)
    return ledger.change(lambda draft: _answer(draft, ticket, place))


def preview(
    settings: Settings, text: str, title: str | None = None, channel: str | None = None, *, now: int
) -> Preview:
    """What `send` would post. It reads no secret."""
    entry = Entry(outbox.within_limits(_notice(settings, text, title, channel, now, "default")))
    kind = settings.channels[entry.notice.channel].type
    provider, bodies = channels.find(kind), []
    while True:
        message = compose([entry], provider.fits)
        bodies.append(json.decode(provider.build(message, Address(chat_id="***"), now).body))
        if message.rest is None:
            return Preview(channel=entry.notice.channel, type=kind, messages=bodies)
        entry.parts, entry.offset = entry.parts + 1, message.rest


def _notice(
    settings: Settings, text: str, title: str | None, channel: str | None, now: int, app: str
) -> Notice:
    if not text.strip():
        raise Invalid("The text is empty. Give something to say.")
    one_line = " ".join((title or "").split())
    return Notice(outbox.new_id(now), settings.channel_name(channel), one_line, text, now, app)


def _enter(draft: Draft, notice: Notice, place: Key | None, on_entry: OnEntry | None) -> Ticket:
    if place and (earlier := draft.get(place, Ticket, guard=True)):
        return earlier
    admit(draft, notice.app)
    ticket = Ticket(notice.channel, notice.id, draft.now + PATIENCE)
    outbox.prepare(draft, notice, ticket.deadline)
    permit.hurry(draft, notice.channel, notice.id)
    if on_entry:
        on_entry(draft, notice)
    if place:
        draft.put(place, ticket, expires=draft.now + KEEP_KEYS)
    return ticket


def _see_through(sender: Sender, ticket: Ticket) -> None:
    """Send it, or watch another sender do so, until it has an outcome or the time is up."""
    ledger = sender.ledger
    now = ledger.clock.now()
    while (state := _view(ledger.read(), ticket)["state"]) in ("prepared", "starting"):
        now = max(now, ledger.clock.now())
        if state == "prepared" and now >= ticket.deadline:
            ledger.change(lambda draft: permit.withdraw(draft, ticket.channel, ticket.id))
        elif now >= ticket.deadline + LONGEST_REQUEST:
            return
        elif state == "starting" or not sender.step(ticket.channel):
            sender.sleep(POLL / 1000)
            now += POLL  # Also if the clock was set back.


def _answer(draft: Draft, ticket: Ticket, place: Key | None) -> View:
    view = _view(draft, ticket)
    stored = draft.get(place, Ticket, guard=True) if place else None
    if stored and stored.state:
        view["state"], view["reason"] = stored.state, stored.reason
        return view
    if view["state"] in ("prepared", "starting"):
        view["state"], view["reason"] = "unknown", permit.LAPSED.reason
    elif view["state"] in ("dropped", "superseded"):
        view["state"], view["reason"] = "failed", f"It was {view['state']} while it waited."
    if place and stored:
        stored.state, stored.reason = view["state"], view["reason"]
        draft.put(place, stored, expires=draft.now + KEEP_KEYS)
    return view


def _view(draft: Draft, ticket: Ticket) -> View:
    (view,) = outbox.deliveries(draft, [(ticket.channel, ticket.id)])
    assert view, "An entry outlives its key."
    return view
