"""Operations on messages and topics."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Raw, json
from typing_extensions import TypedDict

from antline.backends.ports import FIRST, Item
from antline.engine import effects, keys, topics
from antline.engine.topics import Packet, Topic
from antline.errors import Invalid, NotFound
from antline.ledger import Draft
from antline.ledger.draft import decode
from antline.ledger.mode import admit
from antline.operations import pages
from antline.operations.pages import Page
from antline.operations.scope import Scope
from antline.runner.context import compose
from antline.spec.names import check_name
from antline.text import key_part
from antline.timing.durations import Duration
from antline.timing.instants import find_zone, iso, iso_second

AT_ONCE = 50_000
COUNTED_PACKETS = 20
MAX_SENDERS = 500


class Sent(TypedDict):
    topic: str
    sent: int
    duplicates: int
    consumer: str | None


class MessageView(TypedDict):
    id: str
    topic: str
    body: Any
    due_at: str


class TopicView(TypedDict):
    name: str
    consumer: str | None
    waiting: int
    partial: bool
    """More are waiting than were counted."""
    next_due_at: str | None
    senders: list[str]
    """The other apps that may send to it."""


def emit(
    scope: Scope,
    topic: str,
    bodies: Sequence[object],
    delay: str | None = None,
    key: str | None = None,
    app: str | None = None,
) -> Sent:
    """If any message is refused, none is sent. `app` is the topic's owner, if that is another."""
    if key is not None and len(bodies) > 1:
        raise Invalid("A key names one message, so the others would be dropped. Send them apart.")
    sample = compose(topic, None, _due(scope.ledger.clock.now(), delay), key, app)
    topic, owner = sample.topic, sample.app or scope.app
    messages = []
    for number, body in enumerate(bodies, 1):
        try:
            messages.append(compose(topic, body, sample.due, key, app))
        except Invalid as error:
            raise Invalid(f"Message {number}: {error} Nothing was sent.") from None

    def post(first: int, draft: Draft) -> tuple[int, int]:
        if first == 0:
            effects.check(draft, scope.app, [sample])
            if owner != scope.app:
                admit(draft, owner)
        where = topic if owner == scope.app else f"{topic} of {owner}"
        part = f", from number {first + 1:,}" if first else ""
        scope.audit(draft, f"emit {len(messages):,} to {where}{part}")
        return topics.post(draft, scope.app, messages[first : first + AT_ONCE])

    position = duplicates = 0
    while position < len(messages):
        taken, repeats = scope.create(partial(post, position), position)
        position, duplicates = position + taken, duplicates + repeats
    consumer = _consumer(scope.ledger.read(), owner, topic) if owner == scope.app else None
    return Sent(topic=topic, sent=position - duplicates, duplicates=duplicates, consumer=consumer)


def waiting(
    scope: Scope, topic: str, cursor: str | None = None, limit: int = pages.LIMIT
) -> Page[MessageView]:
    """The messages that no task has taken yet, in the order in which they fall due."""
    topic, last = _topic(topic), key_part(cursor)
    items = scope.ledger.read().scan(keys.packets(scope.app, topic), last.split("-")[0] or FIRST)
    views = (view for item in items for view in _messages(topic, item))
    return pages.cut(((view["id"], view) for view in views if view["id"] > last), limit)


def delay(scope: Scope, topic: str, id: str, delay: str) -> MessageView:
    """Have a message fall due this long from now. That gives it a new id."""
    topic = _topic(topic)

    def decide(draft: Draft) -> MessageView:
        due = _due(draft.now, delay)
        packet = Packet(due, {0: _take_out(draft, scope.app, topic, id)})
        (item,) = draft.items([topics.store(draft, scope.app, topic, packet)])
        assert item
        scope.audit(draft, f"delay a message of {topic} until {iso(due)}")
        return next(_messages(topic, item))

    return scope.ledger.change(decide)


def delete(scope: Scope, topic: str, id: str) -> None:
    topic = _topic(topic)

    def decide(draft: Draft) -> None:
        _take_out(draft, scope.app, topic, id)
        scope.audit(draft, f"delete a message of {topic}")

    scope.ledger.change(decide)


def list_topics(
    scope: Scope, cursor: str | None = None, limit: int = pages.LIMIT
) -> Page[TopicView]:
    """Those that have a consumer, waiting messages or senders."""
    draft = scope.ledger.read()

    def view(item: Item) -> TopicView | None:
        found = _topic_view(draft, scope.app, item.sort, decode(item, Topic))
        return found if found["consumer"] or found["waiting"] or found["senders"] else None

    items = pages.after(draft, keys.topic(scope.app, "")[0], cursor)
    return pages.cut(((item.sort, view(item)) for item in items), limit, pages.LIMIT)


def consent(scope: Scope, topic: str, sender: str, given: bool = True) -> TopicView:
    """Let another app send to a topic of this one, or no longer."""
    topic, sender = _topic(topic), check_name("app", sender).lower()
    if sender == scope.app:
        raise Invalid(f"{sender} needs no consent for its own topics. Name the app that sends.")

    def decide(draft: Draft) -> TopicView:
        key = keys.topic(scope.app, topic)
        record = draft.get(key, Topic, guard=True) or Topic()
        if given != (sender in record.senders):
            record.senders = sorted({*record.senders} ^ {sender})
            if len(record.senders) > MAX_SENDERS:
                raise Invalid(f"A topic has at most {MAX_SENDERS} senders. Take one off first.")
            draft.put(key, record)
            scope.audit(draft, f"{'allow' if given else 'deny'} {sender} to send to {topic}")
        return _topic_view(draft, scope.app, topic, record)

    return scope.ledger.change(decide)


def _topic(text: str) -> str:
    return check_name("topic", text).lower()


def _due(now: int, delay: str | None) -> int:
    return now if delay is None else Duration.parse(delay).add(now, find_zone("UTC"))


def _consumer(draft: Draft, app: str, topic: str) -> str | None:
    consumer = draft.get(keys.consumer(app, topic), topics.Consumer)
    return consumer.job if consumer else None


def _id(item: Item, number: int) -> str:
    return f"{item.sort}-{number:02}"


def _messages(topic: str, item: Item) -> Iterator[MessageView]:
    packet = decode(item, Packet)
    due = iso_second(packet.due)
    for number, body in packet.bodies.items():
        yield MessageView(id=_id(item, number), topic=topic, body=json.decode(body), due_at=due)


def _take_out(draft: Draft, app: str, topic: str, id: str) -> Raw:
    id = key_part(id).lower()
    (item,) = draft.items([(keys.packets(app, topic), id.split("-")[0] or "?")])
    if item:
        packet = decode(item, Packet)
        for number in packet.bodies:
            if _id(item, number) == id:
                body = packet.bodies.pop(number)
                topics.rewrite(draft, item, packet)
                return body
    raise NotFound(f"No message {id!r} waits on {topic}. A task may have taken it.")


def _topic_view(draft: Draft, app: str, name: str, record: Topic) -> TopicView:
    items = draft.scan(keys.packets(app, name), page=COUNTED_PACKETS)
    packets = [decode(item, Packet) for item in islice(items, COUNTED_PACKETS + 1)]
    return TopicView(
        name=name,
        consumer=_consumer(draft, app, name),
        waiting=sum(len(packet.bodies) for packet in packets[:COUNTED_PACKETS]),
        partial=len(packets) > COUNTED_PACKETS,
        next_due_at=iso_second(packets[0].due) if packets else None,
        senders=record.senders,
    )
