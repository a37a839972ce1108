"""Messages. Those sent together lie in one packet, until a claim moves them into a task.

A sender never touches the consumer's head. A new packet waits in the chore line instead, and when
it falls due, a worker announces it to the consumer.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from itertools import count, takewhile

from msgspec import Raw, Struct

from antline.backends.ports import LAST, Item, Key
from antline.engine import keys
from antline.engine.desk import ROOM_BYTES, ROOM_KEYS, Desk
from antline.engine.records import LIVE, Head, Task
from antline.ledger import Draft, lines
from antline.ledger.draft import decode
from antline.runner.protocol import MAX_MESSAGE, Message

PACKET_MESSAGES = 100
MAX_SKEW = 60_000
DEFAULT_KEEP = 30 * 86_400_000
"""How long a key is remembered on a topic that has no consumer yet."""

_serials = count()


class Packet(Struct):
    due: int
    bodies: dict[int, Raw]
    """By a number that stays the same when others are taken out."""


class Consumer(Struct):
    job: str
    keep: int


class Topic(Struct, omit_defaults=True):
    """Lists a topic among its app's."""

    senders: list[str] = []
    """The other apps that may send to it."""


def enrol(draft: Draft, app: str, topic: str) -> None:
    if draft.get(key := keys.topic(app, topic), Topic) is None:
        draft.guard(key, None)
        draft.put(key, Topic())


def unique() -> str:
    """Sorts in the order of the calls."""
    return f"{time.time_ns():016x}{next(_serials) % 65_536:04x}{os.urandom(4).hex()}"


def post(draft: Draft, app: str, messages: list[Message]) -> tuple[int, int]:
    """Store the first messages, as many as fit. Counts them, and the repeats among them."""
    packets: defaultdict[tuple[str, str, int], list[list[Raw]]] = defaultdict(list)
    sizes: dict[tuple[str, str, int], int] = {}
    enrolled: set[tuple[str, str]] = set()
    taken = repeats = size = pending = 0
    for message in messages:
        size += message.size
        if not draft.fits(pending + ROOM_KEYS - 4, size + ROOM_BYTES // 2):
            break
        taken += 1
        address = message.app or app, message.topic, max(message.due, draft.now)
        if message.key is not None and _is_repeat(draft, address[0], message.topic, message.key):
            repeats += 1
            continue
        if address[:2] not in enrolled:
            enrolled.add(address[:2])
            enrol(draft, *address[:2])
        run = packets[address]
        sizes[address] = sizes.get(address, 0) + len(message.body)
        if not run or len(run[-1]) == PACKET_MESSAGES or sizes[address] > MAX_MESSAGE:
            run.append([])
            sizes[address] = len(message.body)
            pending += 1
        run[-1].append(message.body)
    for (owner, topic, due), run in packets.items():
        for bodies in run:
            store(draft, owner, topic, Packet(due, dict(enumerate(bodies))))
    return taken, repeats


def store(draft: Draft, app: str, topic: str, packet: Packet) -> Key:
    key = keys.packets(app, topic), keys.stamp(packet.due) + unique()
    draft.put(key, packet, line=lines.CHORE, due=packet.due)
    return key


def announce(draft: Draft, desk: Desk | None, packets: list[Key]) -> None:
    """Take due packets out of the line, and tell their consumer, if they have one."""
    for item in filter(None, draft.items(packets)):
        if desk and not _consumes(desk.head, item):
            continue  # It was edited since the packet was routed to it.
        if item.due is not None and item.due <= draft.now and draft.fits(ROOM_KEYS, ROOM_BYTES * 2):
            draft.guard(item.key, item)
            draft.put(item.key, Raw(item.data))
            if desk:
                desk.head.inbox = max(item.due, desk.head.inbox or item.due)
                desk.item = None  # Write the head even if it is the same, to upset a racing claim.


def take(desk: Desk, limit: int) -> list[Task]:
    """Move due messages into at most `limit` new tasks, which are stored."""
    draft, tasks, size, total = desk.draft, list[Task](), 0, 0
    drained = True
    for item in _due_packets(desk):
        packet = decode(item, Packet)
        before = len(packet.bodies)
        for number, body in [*packet.bodies.items()]:
            batch = tasks[-1].messages if tasks else None
            size += len(body)
            total += len(body)
            is_new = not batch or len(batch) == desk.job.batch or size > MAX_MESSAGE
            has_room = draft.fits(len(tasks) + 5, total + ROOM_BYTES)
            if not has_room or (is_new and len(tasks) == limit):
                break
            if is_new or batch is None:
                tasks.append(desk.new_task("topic", LIVE, (desk.now, desk.now)))
                batch = tasks[-1].messages = []
                size = len(body)
            batch.append(packet.bodies.pop(number))
        if len(packet.bodies) < before:
            rewrite(draft, item, packet)
        if packet.bodies:
            drained = False
            break
    if drained:
        desk.head.inbox = None
    for task in tasks:
        desk.store(task)
    return tasks


def rewrite(draft: Draft, item: Item, packet: Packet) -> None:
    """Store what is left of a packet."""
    draft.guard(item.key, item)
    if packet.bodies:
        draft.put(item.key, packet, line=item.line, due=item.due, wake=False)
    else:
        draft.delete(item.key)


def _due_packets(desk: Desk) -> Iterator[Item]:
    assert desk.job.topic
    # The announcer's clock may be ahead of ours, and no packet is announced twice.
    now = max(desk.now, desk.head.inbox or 0)
    high = keys.stamp(now + MAX_SKEW) + LAST
    items = desk.draft.scan(keys.packets(desk.head.app, desk.job.topic), high=high, page=4)
    return takewhile(lambda item: item.due is None or item.due <= now, items)


def _consumes(head: Head, packet: Item) -> bool:
    is_consumer = head.trigger == "topic" and not head.retired
    return is_consumer and packet.partition == keys.packets(head.app, head.timing)


def _is_repeat(draft: Draft, app: str, topic: str, name: str) -> bool:
    digest = blake2b(name.encode(errors="replace"), digest_size=16).hexdigest()
    key = keys.seen(app, topic), digest
    item, consumer = draft.items([key, keys.consumer(app, topic)])
    if item and not item.is_expired(draft.now):
        return True
    draft.guard(key, item)
    keep = decode(consumer, Consumer).keep if consumer else DEFAULT_KEEP
    draft.put(key, None, expires=draft.now + keep)
    return False
