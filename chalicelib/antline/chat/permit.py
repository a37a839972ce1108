"""The permit to send: taking it, and giving it back with an outcome.

A request is made only under a permit that is already stored, and a permit that runs out makes its
notices `unknown`. So however a sender dies, nothing is posted twice. These are decisions: they
only read and write a draft.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile

from msgspec import Struct

from antline.backends.ports import Item, Key
from antline.chat import entry as entries
from antline.chat.entry import WAITING, Entry, State
from antline.chat.head import Head, Permit, head_key
from antline.chat.message import Message, compose
from antline.chat.outbox import supersede
from antline.chat.provider import Outcome, Pace, Provider
from antline.ledger import Draft, lines
from antline.ledger.draft import decode
from antline.ledger.mode import MODE, Mode

PERMIT = 30_000
"""Twice the longest request."""
FEW = 3
"""So many waiting notices are still sent singly, if the rate allows it."""
MAX_MERGED = 200
MAX_MERGED_BYTES = 100_000
FIRST_BACKOFF, LONGEST_BACKOFF = 1_000, 300_000
# A notice fails once it is this old and the channel has failed this many times in a row. Age alone
# would not do: a laptop that wakes after a night has no network for its first try.
OUTAGE, OUTAGE_FAILURES = 6 * 3_600_000, 10

LAPSED = Outcome("unknown", "The sender stopped before it recorded the provider's answer.")


class Turn(Struct, frozen=True):
    """The right to make one request."""

    channel: str
    token: str
    message: Message
    gone: str | None


def take(draft: Draft, channel: str, provider: Provider) -> Turn | bool:
    """A turn; or True if there was tidying to do first, and False if nothing can be done now."""
    head, stored = _hold_head(draft, channel)
    if head.permit and draft.now < head.permit.until:
        return False
    if head.permit:
        _conclude(draft, channel, head, LAPSED, provider.PACE, rest=None)
    elif not _fail_overdue(draft, channel, head):
        batch = _next_batch(draft, channel, head, provider.PACE)
        if not batch:
            if _due(draft, channel, head) != (stored.due if stored else None):
                _save(draft, channel, head)
            return False
        if not _retire_stale(draft, batch):
            return _start(draft, channel, head, batch, provider)
    _save(draft, channel, head)
    return True


def give_back(
    draft: Draft, turn: Turn, outcome: Outcome, pace: Pace | None, gone: str | None = None
) -> None:
    """Record the outcome, unless the permit was taken away and the notices are `unknown`."""
    head, _ = _hold_head(draft, turn.channel)
    if head.permit and head.permit.token == turn.token:
        head.gone = gone or head.gone
        _conclude(draft, turn.channel, head, outcome, pace, turn.message.rest)
        _save(draft, turn.channel, head)


def park(draft: Draft, channel: str, keys: Sequence[Key]) -> Sequence[Key]:
    """Have the head wait in the due line for these notices. Returns those it had no room for."""
    head, stored = _hold_head(draft, channel)
    keys, rest = keys[:MAX_MERGED], keys[MAX_MERGED:]
    in_line = [item for item in draft.items(keys) if item and item.line]
    left = list(in_line)
    while left and draft.fits(1, len(left[-1].data) + 10_000):
        entry = entries.hold(draft, left.pop())
        entries.move(draft, entry, entry.state, entry.reason)
    if in_line:
        # Written even if it is the same, to undo a sender that is just deciding that nothing waits.
        _save(draft, channel, head, known=stored.due if stored else None)
    return [*(item.key for item in left), *rest]


def line_up(draft: Draft, channel: str) -> None:
    """After a change of mode: have the channel wait in the due line only if it may send."""
    head, _ = _hold_head(draft, channel)
    _save(draft, channel, head)


def lapse(draft: Draft, channel: str) -> None:
    """Take back a permit that has run out, where there may be no sender to do so."""
    head, _ = _hold_head(draft, channel)
    if head.permit and head.permit.until <= draft.now:
        _conclude(draft, channel, head, LAPSED, None, rest=None)
        _save(draft, channel, head)


def hurry(draft: Draft, channel: str, id: str) -> None:
    """Put a notice first. Nobody is woken: its caller sends it."""
    head, stored = _hold_head(draft, channel)
    head.urgent.append(id)
    line, due = (stored.line, stored.due) if stored else (None, None)
    draft.put(head_key(channel), head, line=line, due=due, wake=False)


def withdraw(draft: Draft, channel: str, id: str) -> None:
    """Fail an urgent notice whose time is up, unless a request for it is under way."""
    entry = draft.get(entries.key_of(WAITING, channel, id), Entry, guard=True)
    if entry and entry.state == "prepared":
        _end(draft, entry, "failed", _too_late(entry))


def _hold_head(draft: Draft, channel: str) -> tuple[Head, Item | None]:
    """Whatever is decided about a channel holds only if no freeze comes in between."""
    item, mode = draft.items([head_key(channel), MODE])
    draft.guard(head_key(channel), item)
    draft.guard(MODE, mode)
    return decode(item, Head) if item else Head(), item


def _waiting(draft: Draft, channel: str, ids: Iterable[str]) -> list[Item]:
    keys = [entries.key_of(WAITING, channel, id) for id in ids]
    return list(filter(None, draft.items(keys))) if keys else []


def _sendable(draft: Draft, channel: str, head: Head) -> tuple[Iterator[Item], bool]:
    """The notices that are next and not frozen, and whether they are urgent ones."""
    mode = Mode.read(draft)
    if mode.whole and not mode.whole.intake:
        return iter(()), False

    def is_free(item: Item) -> bool:
        return not mode.apps or not mode.stops(decode(item, Entry).notice.app)

    urgent = [*filter(is_free, _waiting(draft, channel, head.urgent))]
    return filter(is_free, urgent or entries.scan(draft, WAITING, channel)), bool(urgent)


def _due(draft: Draft, channel: str, head: Head) -> int | None:
    if head.permit:
        return head.permit.until
    items, is_urgent = _sendable(draft, channel, head)
    if next(items, None) is None:
        return None
    return max(draft.now, head.hold, 0 if is_urgent else head.backoff)


def _save(draft: Draft, channel: str, head: Head, known: int | None = None) -> None:
    """Store the head. It is in the due line for as long as any of its notices may be sent."""
    due = _due(draft, channel, head)
    if due is None:
        draft.put(head_key(channel), head, expires=draft.now + entries.KEEP)
    else:
        # Permits seldom run out, so that is left to polls and ticks and costs no queue message.
        wake = head.permit is None and due != known
        draft.put(head_key(channel), head, line=lines.CHAT, due=due, wake=wake)


def _fail_overdue(draft: Draft, channel: str, head: Head) -> bool:
    """Fail the notices that can wait no longer, and say whether there were any."""
    urgent = [(item, decode(item, Entry)) for item in _waiting(draft, channel, head.urgent)]
    head.urgent = [entry.notice.id for _, entry in urgent]
    soonest = max(draft.now, head.hold)
    late = ((i, _too_late(e)) for i, e in urgent if e.deadline and e.deadline <= soonest)
    old = takewhile(
        lambda item: decode(item, Entry).notice.created < head.cutoff,
        entries.scan(draft, WAITING, channel) if head.cutoff else (),
    )
    gave_up = f"Gave up after {OUTAGE // 3_600_000} hours. {head.trouble}"
    failed = False
    for item, reason in islice(chain(late, ((item, gave_up) for item in old)), MAX_MERGED):
        if not draft.fits(2, len(item.data) + 10_000):
            break
        _end(draft, entries.hold(draft, item), "failed", reason)
        failed = True
    return failed


def _retire_stale(draft: Draft, batch: list[Item]) -> bool:
    notices = (decode(item, Entry).notice for item in batch)
    stale = [each for each in notices if each.stale_at is not None and each.stale_at <= draft.now]
    return sum(supersede(draft, each.channel, each.id) for each in stale) > 0


def _too_late(entry: Entry) -> str:
    return f"The channel is busy or at its rate limit. {entry.reason or ''}".strip()


def _next_batch(draft: Draft, channel: str, head: Head, pace: Pace | None) -> list[Item]:
    """The notices that the next message may hold."""
    items, is_urgent = _sendable(draft, channel, head)
    if draft.now < (head.hold if is_urgent else max(head.hold, head.backoff)):
        return []
    first = list(islice(items, FEW + 1))
    if pace is None:
        return first[:1]
    allowed = pace.burst + min(draft.now - head.rested, 0) // pace.every
    if len(first) <= min(FEW, allowed):
        return first[:1]
    return list(_mergeable(draft, chain(first, items))) or first[:1]


def _mergeable(draft: Draft, items: Iterable[Item]) -> Iterator[Item]:
    limit, size = MAX_MERGED, 0
    for count, item in enumerate(items, 1):
        entry = decode(item, Entry)
        limit = min(limit, entry.merge_limit or limit)
        size += len(item.data)
        # Recording the outcome moves each entry to another shelf, which takes two keys.
        room = count <= limit and size <= MAX_MERGED_BYTES and draft.fits(2 * count)
        if not room or entry.notice.mention or entry.parts:
            return
        yield item


def _start(draft: Draft, channel: str, head: Head, batch: list[Item], provider: Provider) -> Turn:
    message = compose([decode(item, Entry) for item in batch], provider.fits)
    head.permit = Permit(os.urandom(8).hex(), draft.now + PERMIT, [])
    for item in batch[: message.notices]:
        entry = entries.hold(draft, item)
        entry.attempts += 1
        entry.started = draft.now
        entries.move(draft, entry, "starting")
        head.permit.ids.append(entry.notice.id)
    _save(draft, channel, head)
    return Turn(channel, head.permit.token, message, head.gone)


def _conclude(
    draft: Draft, channel: str, head: Head, outcome: Outcome, pace: Pace | None, rest: int | None
) -> None:
    assert head.permit
    items = _waiting(draft, channel, head.permit.ids)
    head.permit = None
    for item in items:
        entry = entries.hold(draft, item)
        if outcome.kind == "accepted":
            entry.receipt = entry.receipt or outcome.receipt
            entry.parts, entry.offset = entry.parts + 1, rest or 0
            entries.move(draft, entry, "delivered" if rest is None else "prepared")
        elif outcome.kind == "unknown":
            _end(draft, entry, "unknown", outcome.reason)
        elif outcome.kind == "retry" and (entry.deadline is None or outcome.wait is not None):
            entries.move(draft, entry, "prepared", outcome.reason)
        elif outcome.blame == "text" and len(items) > 1:
            # Halve the message until the text that the provider objects to stands alone.
            entry.merge_limit = len(items) // 2
            entries.move(draft, entry, "prepared", outcome.reason)
        else:
            _end(draft, entry, "failed", outcome.reason)
    _spend(head, draft.now, outcome, pace)
    _judge(head, draft.now, outcome)


def _end(draft: Draft, entry: Entry, state: State, reason: str) -> None:
    if entry.parts:
        reason += f" That was part {entry.parts + 1} of a long text; the ones before were posted."
    entries.move(draft, entry, state, reason)


def _spend(head: Head, now: int, outcome: Outcome, pace: Pace | None) -> None:
    """Count a request from its end, so that a slow one cannot bring two closer together."""
    if pace:
        head.rested = max(head.rested, now) + pace.every
        head.hold = max(head.rested - (pace.burst - 1) * pace.every, now + pace.gap)
    if outcome.wait is not None:
        head.hold = max(head.hold, now + max(outcome.wait, FIRST_BACKOFF))


def _judge(head: Head, now: int, outcome: Outcome) -> None:
    """Back off from a channel that is failing, and give up on what has waited too long."""
    if outcome.kind in ("accepted", "permanent"):
        head.failures, head.trouble, head.backoff, head.cutoff = 0, None, 0, 0
        return
    head.failures, head.trouble = head.failures + 1, outcome.reason
    # One lost reply says little about the next message. Many in a row are an outage, which would
    # turn the whole backlog `unknown`.
    if outcome.wait is None and (outcome.kind == "retry" or head.failures > FEW):
        head.backoff = now + min(FIRST_BACKOFF << min(head.failures - 1, 20), LONGEST_BACKOFF)
    if head.failures >= OUTAGE_FAILURES:
        head.cutoff = now - OUTAGE
